// Which source tables have their definition tracked.
#pragma once

#include "worker/catalog/tracked.h"
#include "worker/source/connection.h"
#include "worker/source/tables.h"

namespace cdc::setup {

// Stores what was read, unless the table is tracked already: then the worker may have DDL to meet yet, and the stored
// definition is the one that holds at its position. `server` is as Checkpoint::server.
catalog::Tracked track(catalog::SourceId source, const source::TableAt& read, const std::string& server);

// Reads and stores the definitions of the table's ancestors by cascading foreign keys that are not tracked yet.
void track_ancestors(const catalog::Source& source, source::Connection& connection, const schema::Table& table);
// Forgets the definitions that no mapping needs any more, as its table or as an ancestor.
void forget_unused(catalog::SourceId source);

}  // namespace cdc::setup
