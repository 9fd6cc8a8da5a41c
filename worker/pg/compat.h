// What differs between PostgreSQL 15 and 18. Include it after postgres.h; these functions raise as PostgreSQL's do.
#pragma once

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_database.h>
#include <catalog/pg_extension.h>
#include <catalog/pg_foreign_server.h>
#include <nodes/nodeFuncs.h>
#include <storage/lock.h>
#include <utils/acl.h>
#include <utils/tuplesort.h>
#if PG_VERSION_NUM >= 160000
#include <varatt.h>
#endif
}

#if PG_VERSION_NUM < 150000
#error "mysql_cdc needs PostgreSQL 15 or later"
#endif

namespace cdc::pg::compat {

#if PG_VERSION_NUM >= 160000
inline bool can_set_role(Oid member, Oid role) { return member_can_set_role(member, role); }
inline bool owns_database(Oid database, Oid role) { return object_ownercheck(DatabaseRelationId, database, role); }
inline bool owns_extension(Oid extension, Oid role) { return object_ownercheck(ExtensionRelationId, extension, role); }
inline bool may_use_server(Oid server, Oid role) {
  return object_aclcheck(ForeignServerRelationId, server, role, ACL_USAGE) == ACLCHECK_OK;
}
#else
inline bool can_set_role(Oid member, Oid role) { return is_member_of_role(member, role); }
inline bool owns_database(Oid database, Oid role) { return pg_database_ownercheck(database, role); }
inline bool owns_extension(Oid extension, Oid role) { return pg_extension_ownercheck(extension, role); }
inline bool may_use_server(Oid server, Oid role) {
  return pg_foreign_server_aclcheck(server, role, ACL_USAGE) == ACLCHECK_OK;
}
#endif

// Before 16 a walker is declared without parameters, which C++ takes at its word.
using Walker = bool (*)(Node*, void*);
#if PG_VERSION_NUM >= 160000
inline Walker as_walker(Walker walker) { return walker; }
#else
inline auto as_walker(Walker walker) { return reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker)); }
#endif

#if PG_VERSION_NUM >= 170000
inline bool holds_lock(const LOCKTAG* tag, LOCKMODE mode) { return LockHeldByMe(tag, mode, false); }
#else
inline bool holds_lock(const LOCKTAG* tag, LOCKMODE mode) { return LockHeldByMe(tag, mode); }
#endif

inline bool copy_next_sorted(Tuplesortstate* sort, Datum* value) {
  bool is_null = false;
#if PG_VERSION_NUM >= 160000
  return tuplesort_getdatum(sort, true, true, value, &is_null, nullptr);
#else
  return tuplesort_getdatum(sort, true, value, &is_null, nullptr);
#endif
}

inline constexpr bool kHasTransactionTimeout = PG_VERSION_NUM >= 170000;

}  // namespace cdc::pg::compat
