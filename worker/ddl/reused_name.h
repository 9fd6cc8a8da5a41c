// A migration often renames a table aside and then puts a new one in its place, with CREATE TABLE or a second RENAME.
// Users mean the name, so the target must stay with it, together with its views, grants and history. But at the first
// statement nothing tells such a migration from a plain rename. So the mapping goes with its table and remembers the
// name that it left, and it returns if another table takes that name.
//
// The rename is final, and the mapping stays where it is, if the name was unused for more than a day on the source's
// clock, or if the new table has no column in common with the old one.
#pragma once

#include "worker/ddl/follow.h"

namespace cdc::ddl {

// Whether a mapping has left the name, and may return to it.
bool is_former_name(const Context& context, const schema::TableName& name);

// Call it before a table takes the name; `newcomer` is null if its definition cannot be read. Mappings that return are
// left as `dropped` under the name, so they resync like any table that comes back. Rules map the table that was renamed
// aside to a new target. True if a mapping returned.
bool return_to_name(const Context& context, const schema::TableName& name, const schema::Table* newcomer);

}  // namespace cdc::ddl
