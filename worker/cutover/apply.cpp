// A table's actions share one ALTER TABLE, since each statement costs more than its actions do.
#include "worker/cutover/apply.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/upkeep.h"
#include "worker/cutover/indexes.h"
#include "worker/cutover/marks.h"
#include "worker/cutover/results.h"
#include "worker/cutover/system_catalogs.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/setup/indexes.h"

namespace cdc::cutover {
namespace {

using Items = std::vector<const Item*>;

constexpr const char* kNotNullProof = "_cdc_not_null";

Items of_kind(Items items, std::initializer_list<Kind> kinds) {
  std::erase_if(items,
                [&](const Item* item) { return item->action.empty() || std::ranges::count(kinds, item->kind) == 0; });
  return items;
}

// The rows of a table's children are covered by catalog entries of their own, so there PostgreSQL does the validation.
bool is_declared_valid(const Table& table, const Item& item) {
  return !item.constraint.empty() && !table.has_children && (item.parent == nullptr || !item.parent->is_partitioned);
}

void run_actions(const Table& table, const Items& items) {
  std::string actions;
  for (const Item* item : items) {
    actions += (actions.empty() ? " " : ", ") + item->action + (is_declared_valid(table, *item) ? " NOT VALID" : "");
  }
  if (actions.empty()) return;
  pg::execute("ALTER TABLE " + table.name + actions);
  for (const Item* item : items) {
    if (is_declared_valid(table, *item)) declare_valid(table.oid(), item->constraint);
  }
}

// SET NOT NULL skips its scan if a valid check implies it.
void set_not_null(const Table& table, const Items& items) {
  if (items.empty() || table.has_children) return run_actions(table, items);
  std::string condition;
  for (const Item* item : items) condition += (condition.empty() ? "" : " AND ") + item->column->sql() + " IS NOT NULL";
  const Item proof{.name = "",
                   .action = std::string("ADD CONSTRAINT ") + kNotNullProof + " CHECK (" + condition + ")",
                   .constraint = kNotNullProof};
  run_actions(table, {&proof});
  run_actions(table, items);
  pg::execute("ALTER TABLE " + table.name + " DROP CONSTRAINT " + kNotNullProof);
}

void finish_table(const Plan& plan, const Table& table, const Items& items) {
  set_not_null(table, of_kind(items, {Kind::kNotNull}));
  for (const Item* item : of_kind(items, {Kind::kGenerated})) {
    if (item->column->has_default)
      pg::execute("ALTER TABLE " + table.name + " ALTER " + item->column->sql() + " DROP DEFAULT");
    declare_generated(table.oid(), item->column->number, item->expression);
  }
  run_actions(table, of_kind(items, {Kind::kDefault, Kind::kCheck}));
  // Unique keys first: a plain index of the same definition may be the one that was prepared for them.
  for (const bool unique : {true, false}) {
    for (const Item* item : items) {
      for (const Index& index : item->indexes) {
        if (index.is_unique == unique) finish_index(plan, table, index);
      }
    }
  }
  for (const Item* item : items) {
    for (const std::string& statement : item->statements) pg::execute(statement);
  }
}

// Those by which the worker found rows or checked them, and that no query of an application would use.
void drop_helper_indexes(const Table& table) {
  if (!table.can_prepare) return;
  std::vector<std::string> prepared, for_cascades;
  if (const auto preparation = catalog::find_preparation(table.oid())) {
    prepared = preparation->indexes;
    catalog::end_preparation(*preparation);
  }
  for (const catalog::OwnedIndex& index : catalog::owned_indexes(table.oid())) {
    if (index.source_index.empty()) for_cascades.push_back(index.name);
  }
  for (const pg::Record& index :
       pg::query("SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1"
                 " AND (relname = ANY ($2::name[]) OR (relname = ANY ($3::name[]) AND indexprs IS NOT NULL))",
                 {table.oid(), prepared, for_cascades})) {
    pg::execute("DROP INDEX " + pg::relation_name(index.oid(0)));
  }
  setup::drop_keyless_index(table.mapping);
}

}  // namespace

void apply_plan(const Plan& plan) {
  std::map<const Table*, Items> wanted;
  for (const Item& item : plan.items) {
    assert(item.is_skipped || item.status != Status::kBlocked);
    if (item.is_wanted() && item.table != nullptr) wanted[item.table].push_back(&item);
  }
  const auto for_each_table = [&](const std::function<void(const Table&)>& step) {
    for (const Table& table : plan.tables) {
      const pg::AsOwner owner(table.oid());
      try {
        step(table);
      } catch (pg::Error& error) {
        error.context += (error.context.empty() ? "" : "\n") + ("cut-over of " + table.name);
        throw;
      }
    }
  };

  const std::vector<EndedQuery> queries = end_queries(plan);
  const MarkedRows marked = find_marked_rows(plan);
  std::map<Oid, Oid> parking;
  for_each_table([&](const Table& table) {
    const std::optional<catalog::Preparation> preparation = catalog::find_preparation(table.oid());
    if (!preparation || preparation->parking == 0) return;
    catalog::match_parking_owner(*preparation);
    parking[table.oid()] = preparation->parking;
  });
  remove_marks(plan, marked, parking);
  for_each_table([&](const Table& table) { finish_table(plan, table, wanted[&table]); });
  // Now every parent has its unique keys.
  for_each_table([&](const Table& table) { run_actions(table, of_kind(wanted[&table], {Kind::kForeignKey})); });
  for_each_table(drop_helper_indexes);
  for (const EndedQuery& query : queries) materialize(query);
  for (const Table& table : plan.tables) catalog::drop_unused_folds(table.oid());
}

}  // namespace cdc::cutover
