// A query follows a rename as a view would: it is parsed before the statement, and printed again after it.
#include "worker/queries/other_writes.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/erasures.h"
#include "worker/catalog/events.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/preparation.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/queries/definition.h"
#include "worker/queries/expression.h"
#include "worker/queries/input_objects.h"
#include "worker/queries/maintainer.h"
#include "worker/queries/manage.h"
#include "worker/setup/auto_mapping.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <catalog/namespace.h>
#include <catalog/pg_class.h>
#include <commands/extension.h>
#include <utils/acl.h>
#include <utils/fmgrprotos.h>
#include <utils/lsyscache.h>
}

namespace cdc::queries {
namespace {

using catalog::ContinuousQuery;

struct Parsed {
  Oid target;
  Query* query;
};

// False too while the extension's script runs, and before ALTER EXTENSION UPDATE.
bool has_query_catalog() {
  return IsTransactionState() && !XactReadOnly && !creating_extension && !IsBinaryUpgrade && catalog::is_installed() &&
         pg::call([] { return get_relname_relid("query_request", get_namespace_oid(catalog::kExtension, true)); }) !=
             InvalidOid;
}

Oid relation_of(const RangeVar* name) {
  return name == nullptr ? InvalidOid : pg::call([&] { return RangeVarGetRelid(name, NoLock, true); });
}

// With a column, only the queries that may read it.
void rebuild_readers(Oid relation, const char* what, const char* column = nullptr) {
  if (relation == InvalidOid || !has_write_trigger(relation)) return;
  const std::vector<ContinuousQuery> naming = catalog::queries_naming(column == nullptr ? "" : column);
  for (const ContinuousQuery& query : naming) {
    if (std::ranges::count(query.members, relation) > 0) request_build(query.id, pg::relation_name(relation) + what);
  }
}

void before_alter_table(const AlterTableStmt& alter) {
  for (const AlterTableCmd* action : items_of<AlterTableCmd>(alter.cmds)) {
    switch (action->subtype) {
      case AT_AlterColumnType:
        // Anyone but the owner is about to be refused.
        if (const Oid table = relation_of(alter.relation);
            table != InvalidOid && has_write_trigger(table) &&
            pg::has_rights_of(pg::current_role(), pg::relation_owner(table))) {
          const pg::AsRole caller(pg::current_role());
          drop_query_indexes(table, action->name);
        }
        [[fallthrough]];
      case AT_DropColumn:
#if PG_VERSION_NUM >= 170000
      case AT_SetExpression:
#endif
        rebuild_readers(relation_of(alter.relation), " was altered", action->name);
        break;
      case AT_AttachPartition:
      case AT_DetachPartition:
      case AT_DetachPartitionFinalize:
      case AT_DisableTrigAll:
      case AT_DisableTrigUser:
        rebuild_readers(relation_of(alter.relation), " was altered");
        break;
      case AT_AddInherit:
      case AT_DropInherit:
        rebuild_readers(relation_of(castNode(RangeVar, action->def)), " was altered");
        break;
      default:
        break;
    }
  }
}

// The name that a statement is about to change, or to move to another schema. Null if no query could hold it.
const char* changed_name(ObjectType type, const RangeVar* relation, Node* object, const char* part) {
  switch (type) {
    case OBJECT_COLUMN:
    case OBJECT_SCHEMA:
      return part;
    case OBJECT_TABLE:
    case OBJECT_VIEW:
      return relation->relname;
    case OBJECT_TYPE:
    case OBJECT_DOMAIN:
    case OBJECT_COLLATION:
      return strVal(llast(castNode(List, object)));
    case OBJECT_FUNCTION:
    case OBJECT_ROUTINE:
    case OBJECT_AGGREGATE:
      return strVal(llast(castNode(ObjectWithArgs, object)->objname));
    default:
      return nullptr;
  }
}

// The worker moves a column or an enum type aside like this, and then makes it anew. Queries stay with the name.
bool sets_aside(const RenameStmt& rename) {
  if (rename.renameType == OBJECT_TYPE) {
    return InSecurityRestrictedOperation() &&
           std::string_view(rename.newname).find("_former") != std::string_view::npos;
  }
  if (rename.renameType != OBJECT_COLUMN) return false;
  const auto former = catalog::owned_objects(relation_of(rename.relation)).former_columns;
  return former && std::ranges::count(*former, rename.newname) > 0;
}

List* parse_queries_naming(const char* name, const RangeVar* relation) {
  List* parsed = NIL;
  if (name == nullptr) return parsed;
  const Oid table = relation_of(relation);
  const bool is_view = table != InvalidOid && pg::call([&] { return get_rel_relkind(table); }) == RELKIND_VIEW;
  for (const ContinuousQuery& query : catalog::queries_naming(name)) {
    if (relation != nullptr && !is_view && std::ranges::count(query.inputs, table) == 0) continue;
    // A query that no longer parses keeps its text, and must not stand in the statement's way.
    setup::attempt([&] {
      const QueryScope scope(query);
      Query* analyzed = analyze_stored(query, query.definition);
      pg::call([&] {
        auto* entry = static_cast<Parsed*>(palloc(sizeof(Parsed)));
        *entry = {query.target, analyzed};
        parsed = lappend(parsed, entry);
      });
    });
  }
  return parsed;
}

void rename_result_column(const RenameStmt& rename) {
  std::optional<ContinuousQuery> query = catalog::find_query(relation_of(rename.relation));
  if (!query) return;
  std::ranges::replace(query->columns, std::string(rename.subname), std::string(rename.newname));
  for (std::string* mark : {&query->deleted_column, &query->deleted_at_column}) {
    if (*mark == rename.subname) *mark = rename.newname;
  }
  catalog::store_definition(*query);
}

void record_rename(const RenameStmt& rename) {
  if (rename.renameType == OBJECT_COLUMN) {
    rename_result_column(rename);
    catalog::rename_deleted_result_column(relation_of(rename.relation), rename.subname, rename.newname);
  } else if (rename.renameType == OBJECT_INDEX || rename.renameType == OBJECT_TABLE) {  // either renames an index
    catalog::forget_renamed_index(rename.relation->relname);
  } else if (rename.renameType == OBJECT_SCHEMA) {
    catalog::rename_schema_of_folds(rename.subname, rename.newname);
  }
}

void reassign(const ReassignOwnedStmt& statement) {
  const auto role = [](const RoleSpec* name) { return pg::call([&] { return get_rolespec_oid(name, false); }); };
  for (const RoleSpec* from : items_of<RoleSpec>(statement.roles)) {
    catalog::execute("UPDATE mysql_cdc.continuous_query SET owner = $2 WHERE owner::oid = $1",
                     {role(from), role(statement.newrole)});
  }
}

}  // namespace

void note_write(Oid relation) {
  // A deeper statement is that of a user's trigger.
  if (store::ReportedStatements::target() == relation &&
      DatumGetInt32(pg::call([] { return DirectFunctionCall1(pg_trigger_depth, 0); })) == 1) {
    return;
  }
  if (!has_query_catalog()) return;
  const pg::AsRole caller(pg::current_role());
  rebuild_readers(relation, " was written by a statement");
}

List* before_utility(Node* statement) {
  const bool matters = IsA(statement, AlterTableStmt) || IsA(statement, RenameStmt) ||
                       IsA(statement, AlterObjectSchemaStmt) ||
                       (IsA(statement, CreateStmt) && castNode(CreateStmt, statement)->inhRelations != NIL) ||
                       (IsA(statement, AlterEnumStmt) && castNode(AlterEnumStmt, statement)->oldVal != nullptr);
  if (!matters || !has_query_catalog()) return NIL;
  if (IsA(statement, RenameStmt)) {
    const RenameStmt& rename = *castNode(RenameStmt, statement);
    if (sets_aside(rename)) return NIL;
    return parse_queries_naming(changed_name(rename.renameType, rename.relation, rename.object, rename.subname),
                                rename.relation);
  }
  if (IsA(statement, AlterObjectSchemaStmt)) {
    const AlterObjectSchemaStmt& move = *castNode(AlterObjectSchemaStmt, statement);
    return parse_queries_naming(changed_name(move.objectType, move.relation, move.object, nullptr), move.relation);
  }
  if (IsA(statement, AlterTableStmt)) {
    before_alter_table(*castNode(AlterTableStmt, statement));
  } else if (IsA(statement, CreateStmt)) {
    for (const RangeVar* parent : items_of<RangeVar>(castNode(CreateStmt, statement)->inhRelations)) {
      rebuild_readers(relation_of(parent), " got a new partition");
    }
  } else {
    for (const pg::Record& row : catalog::query(R"(
        SELECT DISTINCT q.id FROM mysql_cdc.continuous_query q
        JOIN pg_attribute a ON a.attrelid = ANY (q.inputs::oid[]) JOIN pg_type t ON t.oid = a.atttypid
        WHERE t.typname = $1)",
                                                {strVal(llast(castNode(AlterEnumStmt, statement)->typeName))})) {
      request_build(static_cast<catalog::QueryId>(row.integer(0)), "a label of an enum was renamed");
    }
  }
  return NIL;
}

bool needs_after_utility(const Node* statement) {
  return IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt) || IsA(statement, ReassignOwnedStmt);
}

void after_utility(Node* statement, List* renamed) {
  for (const Parsed* parsed : items_of<Parsed>(renamed)) {
    std::optional<ContinuousQuery> query = catalog::find_query(parsed->target);
    if (!query) continue;
    const std::string before = query->definition;
    pg::call([] { CommandCounterIncrement(); });
    const QueryScope scope(*query);
    set_definition(*query, parsed->query);
    if (query->definition == before) continue;
    query->text = query->definition;
    catalog::store_definition(*query);
  }
  if (!has_query_catalog()) return;
  if (IsA(statement, ReassignOwnedStmt)) reassign(*castNode(ReassignOwnedStmt, statement));
  if (IsA(statement, RenameStmt)) record_rename(*castNode(RenameStmt, statement));
}

void follow_drops() {
  if (!has_query_catalog()) return;
  const std::vector<pg::Record> rows = catalog::query(R"(
      SELECT q.target::oid, d.objid, d.object_identity
      FROM pg_event_trigger_dropped_objects() d
      JOIN mysql_cdc.continuous_query q ON d.objid = q.target::oid OR d.objid = ANY (q.members::oid[])
      WHERE d.classid = $1 AND d.objsubid = 0 ORDER BY d.objid = q.target::oid DESC, q.id)",
                                                      {RelationRelationId});
  const pg::AsRole caller(pg::current_role());
  for (const pg::Record& row : rows) {
    const std::optional<ContinuousQuery> query = catalog::find_query(row.oid(0));
    if (!query) continue;
    if (row.oid(1) == query->target) {
      catalog::lock_for_configuration(query->source);
      remove_query(*query);
      catalog::log_event(query->source, 0, catalog::EventKind::kMapping,
                         "result " + row.text(2) + " was dropped, which removed its query");
    } else if (std::ranges::count(query->inputs, row.oid(1)) > 0) {
      refuse_removal(row.text(2), pg::relation_name(query->target));
    } else {
      request_build(query->id, "the partition " + row.text(2) + " was dropped");
    }
  }
}

}  // namespace cdc::queries
