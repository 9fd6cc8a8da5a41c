// PostgreSQL refuses updates and deletes on a published table that has no replica identity, and a publication FOR ALL
// TABLES takes in every table that we create. So those with no primary key get REPLICA IDENTITY FULL.
#pragma once

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// A user's own table, and an identity that a user has chosen, are left alone.
void ensure_replica_identity(const catalog::Mapping& mapping);

// For the tables that an earlier version created. One that is in use and not published is left for a later call.
void ensure_replica_identities(catalog::SourceId source);

}  // namespace cdc::setup
