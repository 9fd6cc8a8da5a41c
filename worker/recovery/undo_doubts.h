// A cascade, a TRUNCATE and a partial image take the old row from the target, which need not have kept what MySQL
// sent. The row's earlier records tell whether it has.
#pragma once

#include "worker/recovery/undo_tables.h"

namespace cdc::recovery {

// Raises if the transaction's records have an old row from the target that may not be MySQL's. It reads the records of
// those keys as the current role.
void require_faithful_target(const TableRecords& records);

}  // namespace cdc::recovery
