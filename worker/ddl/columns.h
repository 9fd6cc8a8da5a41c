// Adds, renames, retypes and retires a target's columns after those of its source table.
#pragma once

#include <string>
#include <vector>

#include "worker/ddl/change.h"
#include "worker/ddl/target.h"
#include "worker/setup/columns.h"

namespace cdc::ddl {

// The columns that a mapping writes: the table's, or those of its query.
struct Shapes {
  setup::Shape before;
  setup::Shape after;
  Origins origins;
};

// Renews the mapping's column pairs. True if a column of the key was replaced by an empty one.
bool change_columns(Target& target, const Change& change, const Shapes& shapes, catalog::OnDdl policy);

// Taken before the change, by number, since the columns may be renamed.
struct ColumnsInUse {
  std::vector<std::string> written;
  std::vector<std::string> in_primary_key;
};
ColumnsInUse columns_in_use(const Target& target);

// Lets new rows be NULL in the columns that are no longer written, or have left a created target's primary key.
void release_columns(const Target& target, const ColumnsInUse& before);

}  // namespace cdc::ddl
