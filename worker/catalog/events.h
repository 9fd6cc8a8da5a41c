// Writes to event_log, which users read as the view mysql_cdc.events. Only each source's newest entries are kept.
#pragma once

#include <string>

#include "worker/catalog/sources.h"

namespace cdc::catalog {

// Shown as 'schema', 'resync', 'error', 'statement', 'binlog' and 'mapping'.
enum class EventKind {
  kSchema,
  kResync,
  kError,
  kStatement,  // a write that was logged as a statement
  kBinlog,     // a purge, a failover, a new server
  kMapping,
};

// `target` may be 0. An entry that repeats the source's newest one only renews its time.
void log_event(SourceId source, Oid target, EventKind kind, const std::string& message);

}  // namespace cdc::catalog
