// Finds the dependents through pg_depend, drops them from the top down, and makes them again from the bottom up.
#include "worker/setup/dependents.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/enum_types.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/transaction.h"
#include "worker/setup/locks.h"
#include "worker/setup/object_script.h"
#include "worker/setup/relation.h"
#include "worker/transform/expression.h"
#include "worker/values/extension_types.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/transam.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/pg_attrdef_d.h>
#include <catalog/pg_class_d.h>
#include <catalog/pg_constraint_d.h>
#include <catalog/pg_statistic_ext_d.h>
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

constexpr const char* kDropItYourself =
    "Change or drop it, and create it again once the change has been applied. Nothing is lost.";

struct Dependent {
  Object object;
  bool is_internal = false;  // it comes and goes with what it depends on, as a view's row type does
};

// A view is returned in place of its _RETURN rule and its columns, and a generated column in place of its expression.
// TOAST tables, the clones of a trigger on partitions and NOT NULL constraints are left out, since PostgreSQL recreates
// them by itself.
std::vector<Dependent> direct_dependents(const Object& of) {
  std::vector<Dependent> dependents;
  for (const auto& row : pg::query(R"(
      SELECT CASE WHEN ev_class IS NULL AND adrelid IS NULL THEN classid ELSE 'pg_class'::regclass::oid END,
             coalesce(ev_class, adrelid, objid),
             CASE WHEN relkind IN ('v', 'm') THEN 0 ELSE coalesce(adnum, objsubid) END, bool_or(deptype = 'i')
      FROM pg_depend
           LEFT JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid AND rulename = '_RETURN'
           LEFT JOIN pg_attrdef d ON classid = d.tableoid AND objid = d.oid
             AND (SELECT attgenerated <> '' FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum)
           LEFT JOIN pg_class c ON classid = c.tableoid AND objid = c.oid
      WHERE refclassid = $1 AND refobjid = $2 AND $3 IN (0, refobjsubid) AND relkind IS DISTINCT FROM 't'
        AND NOT EXISTS (SELECT FROM pg_trigger t WHERE classid = t.tableoid AND objid = t.oid AND tgparentid <> 0)
        AND NOT EXISTS (SELECT FROM pg_constraint n WHERE classid = n.tableoid AND objid = n.oid AND contype = 'n')
      GROUP BY 1, 2, 3 ORDER BY 2 DESC, 3 DESC)",
                                   {of.catalog, of.oid, of.column})) {
    dependents.push_back({{row.oid(0), row.oid(1), static_cast<int>(row.integer(2))}, row.boolean(3)});
  }
  return dependents;
}

bool is_view(const Object& object) {
  if (object.catalog != RelationRelationId) return false;
  const char kind = pg::call([&] { return get_rel_relkind(object.oid); });
  return kind == RELKIND_VIEW || kind == RELKIND_MATVIEW;
}

// ALTER TABLE itself takes care of indexes, constraints, statistics, defaults and sequences.
bool blocks_retype(const Object& object) {
  if (object.catalog == RelationRelationId) return object.column != 0 || is_view(object);
  return object.catalog != ConstraintRelationId && object.catalog != StatisticExtRelationId &&
         object.catalog != AttrDefaultRelationId;
}

// Each object comes before those that it depends on.
std::vector<Object> in_drop_order(Oid table, const std::vector<std::string>& columns, Oid view) {
  std::vector<Object> objects;
  std::set<Object> seen;
  const std::function<void(const Dependent&)> visit = [&](const Dependent& dependent) {
    pg::call([] { check_stack_depth(); });
    if (!seen.insert(dependent.object).second) return;
    for (const Dependent& next : direct_dependents(dependent.object)) visit(next);
    if (!dependent.is_internal) objects.push_back(dependent.object);
  };
  if (view != InvalidOid) visit({{RelationRelationId, view, 0}});
  for (const auto& row : pg::query(R"(
      SELECT attrelid, attnum FROM pg_attribute WHERE attname = ANY ($2::name[])
        AND attrelid IN (SELECT $1::oid UNION SELECT relid::oid FROM pg_partition_tree($1::oid)))",
                                   {table, columns})) {
    for (const Dependent& next :
         direct_dependents({RelationRelationId, row.oid(0), static_cast<int>(row.integer(1))})) {
      if (!next.is_internal && blocks_retype(next.object)) visit(next);
    }
  }
  return objects;
}

std::vector<Oid> views_among(const std::vector<Object>& objects) {
  std::vector<Oid> views;
  for (const Object& object : objects) {
    if (is_view(object)) views.push_back(object.oid);
  }
  return views;
}

// For each object, the owners of the functions, operators and casts that it calls, other than superusers and its own
// owner. Names are resolved again when an object is rebuilt, and a new column type must not make it call a function
// that a third role has created for that purpose.
using Callees = std::set<std::pair<std::string, Oid>>;
Callees callees_of(const std::vector<ObjectScript>& scripts) {
  Callees callees;
  for (const ObjectScript& script : scripts) {
    for (const auto& row : pg::query(R"(
        SELECT coalesce(proowner, oprowner) FROM pg_depend
               LEFT JOIN pg_proc p ON refclassid = p.tableoid AND refobjid = p.oid
               LEFT JOIN pg_operator o ON refclassid = o.tableoid AND refobjid = o.oid
        WHERE coalesce(proowner, oprowner) <> $4 AND (classid, objid) IN (
          SELECT $1::oid, $2::oid WHERE $3 = 0
          UNION ALL SELECT tableoid, oid FROM pg_rewrite WHERE $1 = 'pg_class'::regclass AND ev_class = $2 AND $3 = 0
          UNION ALL SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = $2 AND adnum = $3))",
                                     {script.object.catalog, script.object.oid, script.object.column, script.owner})) {
      if (!pg::is_superuser(row.oid(0))) callees.emplace(script.description, row.oid(0));
    }
  }
  return callees;
}

std::vector<ObjectScript> scripts_of(const std::vector<Object>& objects) {
  std::vector<ObjectScript> scripts;
  scripts.reserve(objects.size());
  for (const Object& object : objects) scripts.push_back(script_of(object));
  return scripts;
}

void drop(const ObjectScript& script, Oid table) {
  if (script.create.empty()) {
    throw pg::Error(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                    "cannot change a column of " + pg::relation_name(table) + " under " + script.description,
                    "It depends on the column, and an object of its kind cannot be rebuilt.", kDropItYourself);
  }
  const ObjectAddress address{script.object.catalog, script.object.oid, script.object.column};
  pg::call([&] {
    performDeletion(&address, DROP_RESTRICT, 0);
    CommandCounterIncrement();
  });
}

// An object can outlive its owner's right to create in its schema, or to name what it refers to. A statement that runs
// no user's code as the current role is then left to the extension's owner, as in a restore.
void run_as(Oid role, const std::string& sql, bool may_run_user_code, const std::string& path = {}) {
  try {
    return pg::subtransaction([&] {
      const pg::AsRole as_role(role);
      if (!path.empty()) pg::execute("SET LOCAL search_path = " + path);
      pg::execute(sql);
    });
  } catch (const pg::Error& error) {
    if (may_run_user_code || error.sqlstate != ERRCODE_INSUFFICIENT_PRIVILEGE) throw;
  }
  pg::execute(sql);
}

// A view's text cannot name the schema of the = in JOIN ... USING, IS DISTINCT FROM or CASE, so under the safe path it
// would come to compare citext as text. callees_of() catches a function that another role has put in that schema.
std::string path_for_views(Oid table) {
  for (const TargetColumn& column : columns_of(table)) {
    if (!values::is_citext(column.type.oid)) continue;
    const auto schema = pg::query("SELECT typnamespace::regnamespace FROM pg_type WHERE oid = $1", {column.type.oid});
    return "pg_catalog, " + schema.at(0).text(0) + ", pg_temp";
  }
  return {};
}

void create(const ObjectScript& script, Oid table) {
  run_as(script.owner, script.create + script.query, script.may_run_user_code,
         script.query.empty() ? "" : path_for_views(table));
  // Only a view with a new query can have lost a column.
  const auto is_gone = [&](const std::string& column) {
    return !column.empty() && !script.query.empty() &&
           pg::query("SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2", {script.name, column})
               .empty();
  };
  for (const auto& setting : script.settings) {
    if (!is_gone(setting.column)) pg::execute(setting.sql);
  }
  revoke_all(script);
  for (const auto& grant : script.grants) {
    if (is_gone(grant.column)) continue;
    // A superuser's GRANT is recorded as the owner's, and works also while the owner holds no privilege.
    if (grant.grantor == script.owner) {
      pg::execute(grant.sql);
    } else {
      run_as(grant.grantor, grant.sql, false);
    }
  }
}

// The value that the setting would have in a new session of the role. The worker's own settings are fixed, and may
// differ.
std::string login_setting(Oid role, const char* name) {
  return pg::query(R"(
      SELECT coalesce(
        (SELECT option_value FROM pg_db_role_setting, pg_options_to_table(setconfig)
         WHERE setrole IN (0, $1::oid) AND setdatabase IN (0, $2::oid) AND lower(option_name) = $3
         ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
        (SELECT setting FROM pg_file_settings WHERE lower(name) = $3 AND error IS NULL ORDER BY seqno DESC LIMIT 1),
        (SELECT boot_val FROM pg_settings WHERE lower(name) = $3)))",
                   {role, MyDatabaseId, name})
      .at(0)
      .text(0);
}

// REFRESH switches to the view's owner by itself. The time zone decides on which day a timestamp falls, and the
// functions that the view calls may rely on the search path.
void refresh(const ObjectScript& script) {
  const std::string time_zone = login_setting(script.owner, "timezone");
  const std::string path = login_setting(script.owner, "search_path");
  const pg::AsRole scope(catalog::extension_owner());  // restores the settings when it ends
  pg::set_scoped("timezone", time_zone.c_str());
  pg::set_scoped("search_path", path.c_str());
  pg::execute("REFRESH MATERIALIZED VIEW " + script.name);
}

// Runs `step`, and turns its error into one that names the object and says what to do.
void with_rebuild_error(const ObjectScript& script, Oid table, const std::function<void()>& step) {
  const std::string name = pg::relation_name(table);
  try {
    step();
  } catch (pg::Error& error) {
    if (pg::is_transient(error)) throw;
    throw pg::Error(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                    "cannot rebuild " + script.description + " after a change to a column of " + name,
                    "PostgreSQL says: " + error.message + ".", kDropItYourself);
  }
}

// A user-defined type brings its owner's casts and operators into every query that reads it, so another role's object
// is not rebuilt over one. citext is a superuser's, and an enum type of the extension's has only just been made.
void require_built_in_types(Oid table, const std::vector<TargetColumn>& before, const ObjectScript& script) {
  for (const TargetColumn& column : columns_of(table)) {
    const TargetColumn* old = find_exact(before, column.name);
    if (column.type.oid < FirstNormalObjectId || old == nullptr || old->type == column.type) continue;
    if (values::is_citext(column.type.oid) || catalog::is_own_enum_type(column.type.oid)) continue;
    if (pg::has_rights_of(pg::relation_owner(table), script.owner)) continue;
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "it belongs to another role, and type " + values::type_sql(column.type) + " is not built in");
  }
}

}  // namespace

void without_dependents(Oid table, const std::vector<std::string>& columns, const ReplacedView& replaced,
                        const std::function<void()>& change) {
  // Fixed formats, so that literals in the definitions are read as they were written.
  const transform::ExpressionScope scope(catalog::extension_owner());
  lock_for_ddl(table);
  std::vector<Object> objects;
  // Until a view is locked, others can drop it or build on it, so search again until the list stays the same.
  for (std::vector<Object> locked;; locked = objects) {
    objects = in_drop_order(table, columns, replaced.view);
    if (objects == locked) break;
    lock_exclusively(views_among(objects));
  }
  if (objects.empty()) return change();

  std::vector<ObjectScript> scripts = scripts_of(objects);
  const Callees callees = callees_of(scripts);
  const std::vector<TargetColumn> before = columns_of(table);
  for (const ObjectScript& script : scripts) drop(script, table);
  change();

  std::ranges::reverse(scripts);
  Oid new_view = InvalidOid;
  pg::execute("SET LOCAL check_function_bodies = off; SET LOCAL default_tablespace = ''");
  for (ObjectScript& script : scripts) {
    const bool is_replaced = script.object == Object{RelationRelationId, replaced.view, 0};
    if (is_replaced) script.query = replaced.query();
    with_rebuild_error(script, table, [&] {
      if (is_replaced) {
        script.may_run_user_code = false;  // it only names columns
      } else {
        require_built_in_types(table, before, script);
      }
      create(script, table);
    });
    if (is_replaced) new_view = pg::query("SELECT $1::regclass::oid", {script.name}).at(0).oid(0);
  }
  for (const auto& [description, role] : callees_of(scripts_of(in_drop_order(table, columns, new_view)))) {
    if (callees.contains({description, role})) continue;
    throw pg::Error(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                    "cannot rebuild " + description + " after a change to a column of " + pg::relation_name(table),
                    "It would call a function or operator of " + pg::quoted_role(role) + ", which it did not before.",
                    kDropItYourself);
  }
  for (const ObjectScript& script : scripts) {
    if (script.needs_refresh) with_rebuild_error(script, table, [&] { refresh(script); });
  }
}

}  // namespace cdc::setup
