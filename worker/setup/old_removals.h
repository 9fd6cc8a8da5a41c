// In version 0.1.0, remove_table kept a table out of its database's rule by appending "|name" to `exclude`. Today such
// tables are listed in Rule::removed_tables, so that a new pattern does not bring them back.
//
// An appended name looks like one that the user wrote. But remove_table left the target in place, so a name is taken as
// removed if it is among the literal alternatives at the end of the pattern and its target still exists, unmapped.
#pragma once

#include "worker/catalog/rules.h"

namespace cdc::setup {

// Call it before `exclude` is replaced; the caller then stores the rule. Does nothing for a rule of a later version.
void convert_old_removals(catalog::Rule& rule);

}  // namespace cdc::setup
