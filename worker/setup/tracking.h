// Starting to track a source table's definition.
#pragma once

#include <vector>

#include "worker/catalog/tracked.h"
#include "worker/source/connection.h"
#include "worker/source/tables.h"

namespace cdc::setup {

// Stores what was read, unless the table is tracked already: then the worker may have DDL to meet yet, and the stored
// definition is the one that holds at its position. `server` is as Checkpoint::server.
catalog::Tracked track(catalog::SourceId source, const source::TableAt& read, const std::string& server);

// The tracked table, and its tracked ancestors by cascading foreign keys.
std::vector<catalog::Tracked> with_ancestors(catalog::SourceId source, const schema::TableName& name);

}  // namespace cdc::setup
