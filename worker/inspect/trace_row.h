// mysql_cdc.trace_row(): explains why one row is, or is not, in a target. It writes nothing.
#pragma once

#include <optional>
#include <string>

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

}  // namespace cdc::inspect
