// Adds, renames, retypes and drops a target's columns as its source table's have been.
#pragma once

#include <string>
#include <vector>

#include "worker/ddl/altered_target.h"
#include "worker/ddl/definition_change.h"
#include "worker/setup/columns.h"

namespace cdc::ddl {

// The columns that a mapping writes (the table's, or its query's), before and after the change.
struct Layouts {
  setup::TargetColumns before;
  setup::TargetColumns after;
  Origins origins;
};

// Alters the target, and updates the mapping's column pairs. True if a key column was replaced by an empty one.
bool change_columns(AlteredTarget& target, const DefinitionChange& change, const Layouts& layouts,
                    catalog::OnDdl policy);

// Noted before the change. Columns are listed by attnum, since they may be renamed.
struct ColumnsInUse {
  std::vector<std::string> written;
  std::vector<std::string> in_primary_key;
};
ColumnsInUse columns_in_use(const AlteredTarget& target);

// Lets new rows be NULL in the columns that are no longer written, or have left a created target's primary key.
void release_columns(const AlteredTarget& target, const ColumnsInUse& before);

}  // namespace cdc::ddl
