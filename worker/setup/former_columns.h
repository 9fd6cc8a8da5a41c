// The columns `<column>_former`. When a schema change leaves no room in a column for the values of soft-deleted or kept
// rows, they move to such a column, since no resync could bring them back. These columns are recorded
// (catalog/owned.h), so that a source column which later has the same name does not overwrite them.
#pragma once

#include <string>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::setup {

// The first of <column>_former, <column>_former_2, ... that the target does not have.
std::string spare_column_name(Oid target, const std::string& column);

// The same name, recorded as the extension's own. The caller then adds the column, or renames one to it.
std::string new_former_column(Oid target, const std::string& column);

// Those that the target has now.
std::vector<std::string> former_columns(Oid target);

}  // namespace cdc::setup
