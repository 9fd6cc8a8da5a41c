// Starting to track a source table's definition.
#pragma once

#include "worker/catalog/tracked.h"
#include "worker/source/connection.h"
#include "worker/source/tables.h"

namespace cdc::setup {

// Stores what was read, unless the table is tracked already: then the worker may have DDL to meet yet, and the stored
// definition is the one that holds at its position. `server` is as Checkpoint::server.
catalog::Tracked track(catalog::SourceId source, const source::TableAt& read, const std::string& server);

}  // namespace cdc::setup
