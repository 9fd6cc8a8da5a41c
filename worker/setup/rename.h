// Renames a target after its source table has been renamed.
#pragma once

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Renames the target of a mapping made by add_database, with its view and history, after the table's new name.
void rename_target(const catalog::Mapping& mapping, const schema::TableName& new_name);

}  // namespace cdc::setup
