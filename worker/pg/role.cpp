// Roles, and switching between them.
#include "worker/pg/role.h"

#include <string_view>

#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/namespace.h>
#include <catalog/pg_class.h>
#include <utils/guc.h>
#include <utils/syscache.h>
}

namespace cdc::pg {
namespace {

// Unless it is named last, the temporary schema is searched first.
constexpr std::string_view kSafePath = "pg_catalog, pg_temp";

}  // namespace

AsRole::AsRole(Oid role) {
  if (!role_exists(role)) {
    throw Error(ERRCODE_UNDEFINED_OBJECT, "role with OID " + std::to_string(role) + " does not exist",
                "It was the writer of a source or the owner of a mapping, and has been dropped.",
                "Name another writer with mysql_cdc.alter_source(), or remove the mapping and add it again.");
  }
  GetUserIdAndSecContext(&previous_role_, &previous_context_);
  settings_level_ = NewGUCNestLevel();
  if (namespace_search_path != kSafePath) set_scoped("search_path", kSafePath.data());
  SetUserIdAndSecContext(
      role, (previous_context_ & ~SECURITY_NOFORCE_RLS) | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}

AsRole::~AsRole() {
  AtEOXact_GUC(false, settings_level_);
  SetUserIdAndSecContext(previous_role_, previous_context_);
}

AsOwner::AsOwner(Oid relation) : role_(relation_owner(relation)) {
  Oid owner = InvalidOid;
  int context = 0;
  GetUserIdAndSecContext(&owner, &context);
  SetUserIdAndSecContext(owner, context | SECURITY_NOFORCE_RLS);  // ~AsRole restores the context
}

void set_scoped(const char* name, const char* value) {
  call([&] { set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false); });
}

Oid relation_owner(Oid relation) {
  return call([&] {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
    if (!HeapTupleIsValid(tuple)) {
      ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", relation));
    }
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
    ReleaseSysCache(tuple);
    return owner;
  });
}

Oid current_role() { return GetUserId(); }

std::string role_name(Oid role) {
  return call([&] { return GetUserNameFromId(role, false); });
}

std::string quoted_role(Oid role) { return quote_name(role_name(role)); }

bool role_exists(Oid role) {
  return call([&] { return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role)); });
}

bool is_superuser(Oid role) {
  return call([&] { return superuser_arg(role); });
}

bool has_rights_of(Oid member, Oid role) {
  return call([&] { return has_privs_of_role(member, role); });
}

bool can_become(Oid member, Oid role) {
  return call([&] { return compat::can_set_role(member, role); });
}

}  // namespace cdc::pg
