// The table tracked_table: the definitions of source tables as they are at the source's stored position. Row events
// carry no column names, so they are decoded with these.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/sources.h"
#include "worker/schema/table.h"

namespace cdc::catalog {

struct Tracked {
  schema::Table table;
  // The table's events that end at or before this position are skipped, since the definition is newer than they are.
  binlog::Position read_at;
  std::string read_server;  // as Checkpoint::server
};

std::optional<Tracked> find_tracked(SourceId source, const schema::TableName& name);
std::vector<Tracked> all_tracked(SourceId source);
std::vector<schema::TableName> tracked_names(SourceId source);
// The definitions that version 0.1.0 stored and the worker has not yet checked; see ddl/old_definitions.h.
std::vector<schema::TableName> unchecked_names(SourceId source);
void mark_all_checked(SourceId source);
void store_tracked(SourceId source, const Tracked& tracked);
void forget_tracked(SourceId source, const schema::TableName& name);

}  // namespace cdc::catalog
