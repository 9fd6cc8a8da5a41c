// alter_table's and alter_database's exclude_columns, on a target that may be filled.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Stores the entries for all mappings of one target. What was stored of a column that becomes excluded is removed at
// once. A column that is no longer excluded is added, and a resync fills it.
void change_exclusions(std::vector<catalog::Mapping>& target, Oid caller, const std::vector<std::string>& entries);

}  // namespace cdc::setup
