// A worker is a connection to its database, which makes DROP DATABASE and the like fail, and it holds locks on the
// extension's tables, which makes DROP EXTENSION and ALTER EXTENSION wait. So it is stopped first, but only if the
// caller has the right to run the statement.
//
// A statement that changes roles, foreign servers, user mappings or publications makes workers read their configuration
// again.
#include "worker/process/utility_statements.h"

#include "worker/catalog/access.h"
#include "worker/catalog/version.h"
#include "worker/pg/role.h"
#include "worker/setup/lost_rows.h"
#include "worker/setup/tracking.h"
#include "worker/shmem/changes.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <access/xact.h>
#include <catalog/namespace.h>
#include <catalog/pg_authid.h>
#include <commands/dbcommands.h>
#include <commands/defrem.h>
#include <commands/extension.h>
#include <utils/syscache.h>
}

namespace cdc::process {
namespace {

using shmem::Reach;

// The functions down to database_to_clear() run inside pg::call, so they may raise and must own nothing.

const char* option_value(const List* options, const char* name) {
  for (int i = 0; i < list_length(options); ++i) {
    auto* option = static_cast<DefElem*>(list_nth(options, i));
    if (strcmp(option->defname, name) == 0 && option->arg != nullptr) return defGetString(option);
  }
  return nullptr;
}

Oid owned_database(const char* name) {
  const Oid database = get_database_oid(name, true);
  return database != InvalidOid && pg::compat::owns_database(database, GetUserId()) ? database : InvalidOid;
}

Oid template_database(const CreatedbStmt& statement) {
  const char* named = option_value(statement.options, "template");
  const char* name = named != nullptr ? named : "template1";
  HeapTuple role = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
  if (!HeapTupleIsValid(role)) return InvalidOid;
  const bool may_create = reinterpret_cast<Form_pg_authid>(GETSTRUCT(role))->rolcreatedb;
  ReleaseSysCache(role);
  if (!may_create && !superuser()) return InvalidOid;

  const Oid database = get_database_oid(name, true);
  HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
  if (!HeapTupleIsValid(row)) return InvalidOid;
  const bool is_template = reinterpret_cast<Form_pg_database>(GETSTRUCT(row))->datistemplate;
  ReleaseSysCache(row);
  return is_template ? database : owned_database(name);
}

Oid database_of_extension(const char* name) {
  if (strcmp(name, catalog::kExtension) != 0) return InvalidOid;
  const Oid extension = get_extension_oid(name, true);
  return extension != InvalidOid && pg::compat::owns_extension(extension, GetUserId()) ? MyDatabaseId : InvalidOid;
}

// The database whose workers are in the statement's way, or InvalidOid.
Oid database_to_clear(Node* node) {
  switch (nodeTag(node)) {
    case T_DropdbStmt:
      return owned_database(castNode(DropdbStmt, node)->dbname);
    case T_CreatedbStmt:
      return template_database(*castNode(CreatedbStmt, node));
    case T_AlterDatabaseStmt: {
      const auto* alter = castNode(AlterDatabaseStmt, node);
      return option_value(alter->options, "tablespace") != nullptr ? owned_database(alter->dbname) : InvalidOid;
    }
    case T_RenameStmt: {
      const auto* rename = castNode(RenameStmt, node);
      return rename->renameType == OBJECT_DATABASE ? owned_database(rename->subname) : InvalidOid;
    }
    case T_AlterExtensionStmt:
      return database_of_extension(castNode(AlterExtensionStmt, node)->extname);
    case T_DropStmt: {
      const auto* drop = castNode(DropStmt, node);
      for (int i = 0; drop->removeType == OBJECT_EXTENSION && i < list_length(drop->objects); ++i) {
        if (const Oid database = database_of_extension(strVal(list_nth(drop->objects, i)))) return database;
      }
      return InvalidOid;
    }
    default:
      return InvalidOid;
  }
}

std::optional<Reach> reach_of(ObjectType type) {
  const bool matters = type == OBJECT_FOREIGN_SERVER || type == OBJECT_FDW;
  return matters ? std::optional(Reach::kDatabase) : std::nullopt;
}

// Which workers must read their configuration again once the statement commits, if any.
std::optional<Reach> reach_of(Node* node) {
  switch (nodeTag(node)) {
    case T_AlterRoleStmt:
    case T_DropRoleStmt:
    case T_GrantRoleStmt:
      return Reach::kCluster;
    case T_CreateForeignServerStmt:
    case T_AlterForeignServerStmt:
    case T_CreateUserMappingStmt:
    case T_AlterUserMappingStmt:
    case T_DropUserMappingStmt:
    case T_CreatePublicationStmt:  // see setup/replica_identity.h
    case T_AlterPublicationStmt:
    case T_DropOwnedStmt:
    case T_ReassignOwnedStmt:
      return Reach::kDatabase;
    case T_DropStmt: {
      const ObjectType type = castNode(DropStmt, node)->removeType;
      return type == OBJECT_SCHEMA ? Reach::kDatabase : reach_of(type);  // the extension may go with its schema
    }
    case T_GrantStmt:
      return reach_of(castNode(GrantStmt, node)->objtype);
    case T_RenameStmt:
      return reach_of(castNode(RenameStmt, node)->renameType);
    case T_AlterOwnerStmt:
      return reach_of(castNode(AlterOwnerStmt, node)->objectType);
    default:
      return std::nullopt;
  }
}

void check_persistence_change(const AlterTableStmt& alter) {
  for (int i = 0; i < list_length(alter.cmds); ++i) {
    const AlterTableType action = list_nth_node(AlterTableCmd, alter.cmds, i)->subtype;
    if (action != AT_SetLogged && action != AT_SetUnLogged) continue;
    if (!catalog::is_installed() || catalog::catalog_mismatch()) return;
    const Oid relation = pg::call([&] { return RangeVarGetRelid(alter.relation, NoLock, true); });
    // Anyone else is about to be refused.
    if (relation == InvalidOid || !pg::has_rights_of(pg::current_role(), pg::relation_owner(relation))) return;
    setup::before_persistence_change(relation, action == AT_SetLogged);
  }
}

}  // namespace

void before_utility(Node* statement) {
  if (!IsTransactionState() || XactReadOnly) return;
  if (const Oid database = pg::call([&] { return database_to_clear(statement); })) shmem::stop_workers(database);
  if (const std::optional<Reach> reach = reach_of(statement)) shmem::note_change(*reach);
  if (IsA(statement, AlterTableStmt)) check_persistence_change(*castNode(AlterTableStmt, statement));
}

void after_reassign_owned(const ReassignOwnedStmt& statement) {
  if (!catalog::is_installed()) return;
  const auto role = [](const RoleSpec* name) { return pg::call([&] { return get_rolespec_oid(name, false); }); };
  for (int i = 0; i < list_length(statement.roles); ++i) {
    catalog::reassign_owned(role(list_nth_node(RoleSpec, statement.roles, i)), role(statement.newrole));
  }
}

// Before the update, dropping a target left its tracked definitions and shadow key tables behind; see
// setup/dropped_targets.cpp.
void after_extension_update() {
  if (catalog::catalog_mismatch()) return;
  for (const catalog::Source& source : catalog::all_sources()) setup::forget_unused(source.id);
}

}  // namespace cdc::process
