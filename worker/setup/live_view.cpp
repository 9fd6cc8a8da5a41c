// The view `<target>_live`: the target's columns but the marks, in their order, and its rows that are not marked.
// Users build on it, so it is replaced in place where PostgreSQL allows that, and else rebuilt with all that
// depends on it.
#include "worker/setup/live_view.h"

#include <algorithm>
#include <cassert>
#include <string>
#include <utility>
#include <vector>

#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/dependents.h"
#include "worker/setup/locks.h"
#include "worker/setup/marks.h"
#include "worker/setup/names.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;

// The view owned_live_view in sql/install/50_views.sql tests for this text.
constexpr const char* kComment = "The rows that are not marked as deleted. mysql_cdc knows the view by this comment.";

// The target whose view without_live_view has dropped and will make again.
Oid rebuilding = InvalidOid;

RelationName usual_name(Oid target) { return with_suffix(name_of(target), "_live"); }

std::vector<TargetColumn> shown_columns(const Mapping& mapping) {
  auto columns = columns_of(mapping.target);
  std::erase_if(columns, [&](const auto& column) {
    return column.name == mapping.deleted_column || column.name == mapping.deleted_at_column;
  });
  return columns;
}

// Such as " WITH (security_barrier=true)", which CREATE OR REPLACE VIEW would otherwise clear.
std::string options_of(Oid view) {
  return pg::query("SELECT ' WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = $1",
                   {view})[0]
      .text(0);
}

std::string definition(const Mapping& mapping) {
  std::vector<std::string> names;
  for (const auto& column : shown_columns(mapping)) names.push_back(column.name);
  return "SELECT " + column_list(names) + " FROM " + pg::relation_name(mapping.target) + " WHERE " +
         is_marked_sql(mapping) + " IS NOT TRUE";
}

void create_view(const Mapping& mapping, const RelationName& name) {
  require_may_alter(mapping);
  const pg::AsRole role(mapping.owner);
  pg::execute("CREATE VIEW " + quoted(name) + " AS " + definition(mapping));
  pg::execute("COMMENT ON VIEW " + quoted(name) + " IS " + pg::quote_text(kComment));
  give_to_target_owner(mapping, quoted(name));
  catalog::record_live_view(mapping.target, find_relation(name));
}

// Goes through temporary names, since two columns may have swapped theirs.
void rename_columns(Oid view, const std::vector<TargetColumn>& present, const std::vector<TargetColumn>& wanted) {
  const std::string rename = "ALTER VIEW " + pg::relation_name(view) + " RENAME ";
  const auto interim = [](std::size_t i) { return "_cdc_renamed_" + std::to_string(i); };
  for (std::size_t i = 0; i < present.size(); ++i) {
    if (present[i].name != wanted[i].name) pg::execute(rename + pg::quote_name(present[i].name) + " TO " + interim(i));
  }
  for (std::size_t i = 0; i < present.size(); ++i) {
    if (present[i].name != wanted[i].name) pg::execute(rename + interim(i) + " TO " + pg::quote_name(wanted[i].name));
  }
}

// False, with nothing done, unless the target has only renamed and appended columns since the view was made.
bool replace_in_place(const Mapping& mapping, Oid view) {
  assert(view != InvalidOid);
  const auto present = columns_of(view);
  const auto wanted = shown_columns(mapping);
  if (std::ranges::equal(present, wanted, {}, &TargetColumn::name, &TargetColumn::name)) return true;
  if (std::ranges::mismatch(present, wanted, {}, &TargetColumn::type, &TargetColumn::type).in1 != present.end()) {
    return false;
  }
  require_may_alter(mapping);
  lock_for_ddl(mapping.target);
  const pg::AsRole role(mapping.owner);
  rename_columns(view, present, wanted);
  pg::execute("CREATE OR REPLACE VIEW " + pg::relation_name(view) + options_of(view) + " AS " + definition(mapping));
  return true;
}

// PostgreSQL's error names what depends on a dropped column, but hints at DROP ... CASCADE, which a user cannot add to
// the worker's statement.
void explain_dependents(const std::function<void()>& change) {
  try {
    change();
  } catch (pg::Error& error) {
    const bool by_object = error.sqlstate == ERRCODE_FEATURE_NOT_SUPPORTED && !error.detail.empty();
    if (by_object || error.sqlstate == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST) {
      error.hint = "Drop what depends on it, and create that again once the change has been applied. Nothing is lost.";
    }
    throw;
  }
}

}  // namespace

void ensure_live_view(const Mapping& mapping) {
  assert(!mapping.deleted_column.empty());
  if (catalog::find_live_view(mapping.target) != InvalidOid) return refresh_live_view(mapping);
  create_view(mapping, free_name(name_of(mapping.target), "_live"));
}

void refresh_live_view(const Mapping& mapping) {
  if (mapping.deleted_column.empty() || mapping.target == rebuilding) return;
  const Oid view = catalog::find_live_view(mapping.target);
  if (view == InvalidOid) {
    // A user who has put a view of their own in its place keeps that.
    const RelationName name = usual_name(mapping.target);
    if (find_relation(name) == InvalidOid) create_view(mapping, name);
    return;
  }
  catalog::record_live_view(mapping.target, view);  // it may be one that 0.1.0 made, or that a user made again
  if (!replace_in_place(mapping, view)) without_live_view(mapping, {}, [] {});
}

void without_live_view(const Mapping& mapping, const std::vector<std::string>& retyped,
                       const std::function<void()>& change) {
  require_may_alter(mapping);
  const Oid view = mapping.deleted_column.empty() ? InvalidOid : catalog::find_live_view(mapping.target);
  // The views above it are rebuilt from their text, which must have the names that the view is about to get.
  if (view != InvalidOid) replace_in_place(mapping, view);
  const RelationName name = view == InvalidOid ? RelationName{} : name_of(view);
  const Oid outer = std::exchange(rebuilding, mapping.target);
  try {
    without_dependents(mapping.target, retyped, {view, [&] { return definition(mapping); }},
                       [&] { explain_dependents(change); });
  } catch (...) {
    rebuilding = outer;
    throw;
  }
  rebuilding = outer;
  if (view == InvalidOid) return refresh_live_view(mapping);
  catalog::record_live_view(mapping.target, find_relation(name));  // it has a new OID
}

}  // namespace cdc::setup
