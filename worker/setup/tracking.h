// Decides which source tables have their definition stored (catalog/tracked.h): every mapped table, and every ancestor
// of one by cascading foreign keys.
#pragma once

#include "worker/catalog/tracked.h"
#include "worker/source/connection.h"
#include "worker/source/tables.h"

namespace cdc::setup {

// Stores the definition that was read, unless the table is tracked already. Then the stored one is returned: it is the
// one that holds at the worker's position, and the worker may have DDL to apply yet. `server` is as Checkpoint::server.
catalog::Tracked track(catalog::SourceId source, const source::TableAt& read, const std::string& server);

// Reads and stores the definitions of the table's ancestors by cascading foreign keys that are not tracked yet.
void track_ancestors(const catalog::Source& source, source::Connection& connection, const schema::Table& table);
// The same for the worker, which must go on: if an ancestor cannot be read, the table's dependents fail.
void track_ancestors_or_fail(const catalog::Source& source, source::Connection& connection, const schema::Table& table);
// Fails the active mappings of the table, and of the tables that its changes cascade into. Returns their number.
std::size_t fail_dependents(catalog::SourceId source, const schema::TableName& table, const std::string& failure);
// Forgets the definitions that no mapping needs any more, as its table or as an ancestor.
void forget_unused(catalog::SourceId source);
// The same among these tables and their ancestors, at a cost that does not grow with the number of other tables.
void forget_unused(catalog::SourceId source, const std::vector<schema::TableName>& tables);
void forget_unused_parents(catalog::SourceId source, const schema::Table& former);  // of a replaced definition

}  // namespace cdc::setup
