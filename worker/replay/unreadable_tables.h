// A table that cannot be read from the source fails the mappings that need it, and the source goes on without them.
#pragma once

#include "worker/dispatch/table_registry.h"
#include "worker/source/connection.h"
#include "worker/sync/read_errors.h"

namespace cdc::replay {

// In a transaction. Raises the error instead if no target depends on the table, since it would then come again at once.
void fail_unreadable(const sync::UnreadableTable& error);

// A table that failed because its foreign key's parent could not be read has no tracked definition of that parent, and
// would miss its cascades. For each table that is about to be copied or resynced, this reads such parents or fails the
// table again. Returns whether it tried any, in which case the registry must be loaded again.
bool track_missing_parents(dispatch::TableRegistry& registry, source::Connection& connection);

}  // namespace cdc::replay
