// For add_table with snapshot => false. The mapping begins at the source's stored position, with no copy, so the
// definition that was just read must be valid for the rows from there on.
#pragma once

#include "worker/catalog/sources.h"
#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// Makes the definitions of a tracked table and its ancestors hold from the stored position on. Raises if the binlog
// has changes to one of them that were written under another definition, or DDL that the target's rows would miss.
void rewind_tracked(const catalog::Source& source, source::Connection& connection, const schema::TableName& name,
                    bool target_has_rows);

}  // namespace cdc::setup
