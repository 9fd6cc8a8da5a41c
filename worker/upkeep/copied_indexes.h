// Makes a target's indexes those of its plan (index_plan.h). Only an index that is on record as the extension's own is
// ever renamed or dropped, and none is made where another, such as a user's, is built the same way.
#pragma once

#include <string>
#include <vector>

#include "worker/upkeep/mapped_table.h"

namespace cdc::upkeep {

// Drops and renames at once. If `may_build`, adds a job of `source` for each index that is missing, and for the
// statistics of their expressions. Returns the plan's omissions. Call it with the target locked.
std::vector<std::string> follow_indexes(catalog::SourceId source, const std::vector<MappedTable>& tables,
                                        bool may_build);

}  // namespace cdc::upkeep
