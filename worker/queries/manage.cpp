// The call checks all that it can, and creates the result. What takes long or locks the inputs is left to the worker.
#include "worker/queries/manage.h"

#include <algorithm>
#include <set>
#include <utility>

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/queries/definition.h"
#include "worker/queries/expression.h"
#include "worker/queries/input_objects.h"
#include "worker/queries/result_table.h"
#include "worker/queries/stage_sql.h"
#include "worker/queries/state_tables.h"
#include "worker/setup/purge.h"
#include "worker/setup/rights.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/guc.h>
}

namespace cdc::queries {
namespace {

using catalog::ContinuousQuery;
using catalog::OnDelete;

std::vector<std::string> column_names(const Query& analyzed) {
  std::vector<std::string> names;
  for (const TargetEntry* entry : items_of<TargetEntry>(analyzed.targetList)) {
    if (entry->resjunk) continue;
    const std::string name = entry->resname;
    if (std::ranges::count(names, name) > 0) {
      throw pg::Error(ERRCODE_DUPLICATE_COLUMN, "the query has two columns named \"" + name + "\"", {},
                      "Rename one with AS.");
    }
    if (name == kKeyColumn || name == kKeptColumn) {
      throw pg::Error(ERRCODE_RESERVED_NAME, "a result needs the column name \"" + name + "\" for itself", {},
                      "Leave that column out, or rename it with AS.");
    }
    names.push_back(name);
  }
  if (names.empty()) refuse("a SELECT without columns", "Select at least one.");
  return names;
}

void lock_source_of(const ContinuousQuery& query) {
  const std::optional<catalog::Source> source = catalog::find_source(query.source);
  if (!source) throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the source has been removed by another transaction");
  catalog::configure_source(source->name);
}

// Each table that is neither a target nor a result, with a query that reads it.
std::set<std::pair<std::string, std::string>> lost_inputs() {
  std::set<std::pair<std::string, std::string>> lost;
  for (const pg::Record& row : catalog::query(R"(
      SELECT input, q.target FROM mysql_cdc.continuous_query q, unnest(q.inputs) input
      WHERE NOT EXISTS (SELECT FROM mysql_cdc.mapping WHERE target = input)
        AND NOT EXISTS (SELECT FROM mysql_cdc.continuous_query WHERE target = input))")) {
    lost.emplace(row.text(0), row.text(1));
  }
  return lost;
}

}  // namespace

Oid add_query(const setup::RelationName& target, const std::string& text, OnDelete on_delete) {
  Query* analyzed = analyze_typed(text);
  ContinuousQuery query;
  query.owner = pg::current_role();
  query.text = text;
  query.on_delete = on_delete;
  query.time_zone = pg::call([] { return GetConfigOption("timezone", false, false); });
  query.date_style = pg::call([] { return GetConfigOption("datestyle", false, false); });
  query.search_path = present_search_path();

  const QueryScope scope(query);
  set_definition(query, analyzed);
  const std::unique_ptr<Plan> plan = plan_query(query);
  query.columns = column_names(*analyzed);
  if (plan->inputs.empty()) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "the query reads no target", {},
                    "Name a table that mysql_cdc.tables or mysql_cdc.queries lists in its FROM clause.");
  }
  query.source = plan->inputs.begin()->second.source;
  lock_source_of(query);
  // This checks the right to execute each function, and that the stages' types can be grouped and sorted.
  pg::execute("EXPLAIN " + read_sql(*plan->result));

  check_text(query);
  note_inputs(query, *plan);
  create_result(query, target, *plan);
  fit_to_delete_mode(query, query.owner, {});
  catalog::request_build(catalog::insert_query(query), "");
  for (const std::string& warning : plan->warnings) {
    pg::warning(warning, "The column busy_time of mysql_cdc.queries shows what that costs.");
  }
  if (analyzed->sortClause != NIL && !analyzed->hasDistinctOn) {
    pg::notice("ORDER BY has no effect on a table", "Sort the result when you read it.");
  }
  return query.target;
}

std::uint64_t purge_deleted(Oid target, Datum before) {
  const std::optional<ContinuousQuery> query = catalog::find_query(target);
  const store::ReportedStatements unread(target);
  return setup::purge_deleted(
      target, query ? std::vector{as_mapping(*query, query->owner)} : catalog::target_mappings(target), before);
}

std::optional<ContinuousQuery> lock_query(Oid target) {
  const std::optional<ContinuousQuery> query = catalog::find_query(target);
  if (!query) return std::nullopt;
  lock_source_of(*query);
  return catalog::find_query(target);
}

void remove_query(const ContinuousQuery& query) {
  catalog::delete_query(query.id);
  drop_state_tables(query.id);
  drop_unused_input_objects(query.members);
}

void remove_source_queries(catalog::SourceId source) {
  const pg::AsRole caller(pg::current_role());
  for (const ContinuousQuery& query : catalog::source_queries(source)) remove_query(query);
}

void keeping_inputs(const std::function<void()>& removal) {
  // The worker may have unmapped an input earlier, which is not this call's doing.
  const std::set<std::pair<std::string, std::string>> before = lost_inputs();
  removal();
  for (const auto& lost : lost_inputs()) {
    if (!before.contains(lost)) refuse_removal(lost.first, lost.second);
  }
}

void refuse_removal(const std::string& input, const std::string& result) {
  throw pg::Error(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                  "cannot remove " + input + " because the continuous query " + result + " reads it", {},
                  "Run first: SELECT mysql_cdc.remove_query(" + pg::quote_text(result) + ");");
}

void resync(const ContinuousQuery& query) {
  catalog::clear_query_failure(query.id);
  catalog::request_build(query.id, "resync was called");
}

void set_delete_mode(ContinuousQuery query, OnDelete mode, const setup::MarkNames& marks) {
  const Oid caller = pg::current_role();
  setup::require_may_write(caller, query.target, setup::privileges_for(mode));
  const OnDelete old_mode = std::exchange(query.on_delete, mode);
  if (old_mode == OnDelete::kIgnore && mode == OnDelete::kHard) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "cannot switch " + pg::relation_name(query.target) + " from ignore to hard",
                    "Nothing would tell the rows that ignore has kept from the others.",
                    "Switch to soft, which marks those rows, and then switch to hard.");
  }
  fit_to_delete_mode(query, caller, marks);
  catalog::store_definition(query);
  if (old_mode == OnDelete::kIgnore && mode == OnDelete::kSoft) {
    const BagTable table = result_table_of(query);
    const pg::AsOwner owner(query.target);
    pg::execute("UPDATE " + table.name + " SET " + table.deleted + " = true, " + table.deleted_at + " = now(), " +
                kKeptColumn + " = false WHERE " + kKeptColumn);
  }
  if (mode == old_mode) return;
  catalog::log_event(query.source, query.target, catalog::EventKind::kMapping,
                     "on_delete is now " + std::string(catalog::to_string(mode)));
}

}  // namespace cdc::queries
