// Copies the comments of a source table and of its columns to the target. A comment that is not one of those that the
// extension has written is the user's, and stays. They are known by their text, which no rename or dump changes.
#pragma once

#include <string>
#include <vector>

#include "worker/upkeep/mapped_table.h"

namespace cdc::upkeep {

// `written` are the extension's comments on the target so far. Returns those that it has now.
std::vector<std::string> follow_comments(const std::vector<MappedTable>& tables,
                                         const std::vector<std::string>& written);

}  // namespace cdc::upkeep
