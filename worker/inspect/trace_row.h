// mysql_cdc.trace_row(): explains why one row is, or is not, in a target. It writes nothing.
#pragma once

#include <optional>
#include <string>

#include "worker/catalog/mappings.h"
#include "worker/pg/types.h"

namespace cdc::inspect {

struct RowTrace {
  bool in_source = false;
  bool in_target = false;
  std::optional<std::string> last_change;  // as JSON
  std::string verdict;
};

// `given` is the row's key, as a jsonb object by the target's column names.
RowTrace trace_row(Oid target, Datum given);

// What erase needs to know of a row. It checks no privilege.
struct RowInSource {
  bool exists = false;
  bool is_live = false;               // and it passes the mapping's query
  bool has_unapplied_change = false;  // in the binlog after the worker's position
  bool may_cascade = false;           // something there may change it with no row event
};
RowInSource look_up_in_source(const catalog::Mapping& mapping, const std::string& key_json);
// The row as JSON, at its last change in the binlog that is left. Nothing if there is none.
std::optional<std::string> last_logged_row(const catalog::Mapping& mapping, const std::string& key_json);

}  // namespace cdc::inspect
