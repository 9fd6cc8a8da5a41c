// Setting a replica identity locks the table against readers, so it is done only where one is missing.
#include "worker/setup/replica_identity.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <storage/lmgr.h>
}

namespace cdc::setup {
namespace {

const std::string kLacksIdentity =
    "c.relkind = 'r' AND c.relreplident = 'd'"
    " AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";

void use_whole_rows(Oid relation) {
  const pg::AsRole role(pg::relation_owner(relation));
  pg::execute("ALTER TABLE " + pg::relation_name(relation) + " REPLICA IDENTITY FULL");
}

bool is_published(Oid relation) {
  return !catalog::query(
              "SELECT FROM pg_publication p, pg_get_publication_tables(p.pubname::text) t WHERE t.relid = $1 LIMIT 1",
              {relation})
              .empty();
}

}  // namespace

void ensure_replica_identity(const catalog::Mapping& mapping) {
  if (!mapping.created) return;
  if (catalog::query("SELECT FROM pg_class c WHERE oid = $1 AND " + kLacksIdentity, {mapping.target}).empty()) return;
  use_whole_rows(mapping.target);
}

void ensure_replica_identities(catalog::SourceId source) {
  for (const pg::Record& row :
       catalog::query("SELECT DISTINCT c.oid FROM mysql_cdc.mapping m JOIN pg_class c ON c.oid = m.target"
                      " WHERE m.source_id = $1 AND m.created AND " +
                          kLacksIdentity,
                      {source})) {
    const Oid relation = row.oid(0);
    const bool is_free = pg::call([&] { return ConditionalLockRelationOid(relation, AccessExclusiveLock); });
    if (is_free || is_published(relation)) use_whole_rows(relation);
  }
}

}  // namespace cdc::setup
