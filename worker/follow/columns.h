// Adds, renames, retypes and retires a target's columns after those of its source table.
#pragma once

#include <string>
#include <vector>

#include "worker/follow/change.h"
#include "worker/follow/target.h"
#include "worker/setup/columns.h"

namespace cdc::follow {

// The columns that a mapping writes: the table's, or those of its query.
struct Shapes {
  setup::Shape before;
  setup::Shape after;
  Origins origins;
};

// Renews the mapping's column pairs. True if a column of the key was replaced by an empty one.
bool change_columns(Target& target, const Change& change, const Shapes& shapes, catalog::OnDdl policy);

// Lets new rows be NULL in the columns that were written before and no longer are. The old key must be gone.
void release_columns(const Target& target, const std::vector<std::string>& columns);

}  // namespace cdc::follow
