// Adds, renames, retypes and retires a target's columns after those of its source table.
#pragma once

#include <string>
#include <vector>

#include "worker/ddl/altered_target.h"
#include "worker/ddl/definition_change.h"
#include "worker/setup/columns.h"

namespace cdc::ddl {

// The columns that a mapping writes: the table's, or those of its query.
struct Shapes {
  setup::TargetColumns before;
  setup::TargetColumns after;
  Origins origins;
};

// Renews the mapping's column pairs. True if a column of the key was replaced by an empty one.
bool change_columns(AlteredTarget& target, const DefinitionChange& change, const Shapes& shapes, catalog::OnDdl policy);

// Taken before the change, by number, since the columns may be renamed.
struct ColumnsInUse {
  std::vector<std::string> written;
  std::vector<std::string> in_primary_key;
};
ColumnsInUse columns_in_use(const AlteredTarget& target);

// Lets new rows be NULL in the columns that are no longer written, or have left a created target's primary key.
void release_columns(const AlteredTarget& target, const ColumnsInUse& before);

}  // namespace cdc::ddl
