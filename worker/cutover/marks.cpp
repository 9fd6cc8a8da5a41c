#include "worker/cutover/marks.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/erasures.h"
#include "worker/catalog/owned.h"
#include "worker/pg/owner.h"
#include "worker/precheck/checks.h"
#include "worker/setup/names.h"

namespace cdc::cutover {
namespace {

// Beyond this, a scan is quicker than a list.
constexpr std::size_t kLongestTidList = 1 << 20;  // bytes

std::vector<std::string> mark_names(const Table& table) {
  return {table.mapping.deleted_column, table.mapping.deleted_at_column};
}

void add_kept_rows_item(Plan& plan, const Table& table) {
  const bool has_deletes =
      catalog::query("SELECT deletes > 0 FROM mysql_cdc.mapping_progress WHERE mapping_id = $1", {table.mapping.id})
          .at(0)
          .boolean(0);
  plan.add_manual(&table, Kind::kCheck, table.relation.name + "_kept_rows",
                  std::string("With on_delete = 'ignore' the target ") + (has_deletes ? "keeps" : "may keep") +
                      " rows that MySQL has deleted, and the application would see them again. To have them marked and "
                      "moved away, run: SELECT mysql_cdc.set_delete_mode(" +
                      pg::quote_text(table.name) + ", 'soft');");
  if (has_deletes) plan.items.back().status = Status::kBlocked;
}

std::string marked_rows_of(const Table& table) {
  const catalog::RowCheck wanted = marks_check(table);
  const std::string all = precheck::rows_of(table.oid()) + " t WHERE " + table.is_marked;
  const std::vector<catalog::RowCheck> checks = catalog::checks_of(table.oid());
  const auto check = std::ranges::find_if(checks, [&](const auto& one) { return one.asks_the_same(wanted); });
  if (check == checks.end() || !precheck::Proofs().holds(*check)) return all;
  std::string tids;
  for (const std::int64_t list : {catalog::kUnchecked, check->id}) {
    precheck::for_each_suspects(table.oid(), list, [&](const catalog::Suspects& some) {
      const std::string members = some.tids.substr(1, some.tids.size() - 2);
      tids += (tids.empty() || members.empty() ? "" : ",") + members;
      return tids.size() <= kLongestTidList;
    });
  }
  return tids.size() > kLongestTidList ? all
                                       : all + " AND t.ctid = ANY (" + pg::quote_text("{" + tids + "}") + "::tid[])";
}

// Returns the name of <target>_deleted.
std::string make_deleted_table(const Table& table, Oid parking) {
  const setup::RelationName name = setup::free_name(table.relation, "_deleted");
  const std::string deleted = setup::quoted(name);
  if (parking == 0) {
    pg::execute("CREATE TABLE " + deleted + " (LIKE " + table.name + ")");
  } else {
    pg::execute("ALTER TABLE " + pg::relation_name(parking) + " NO INHERIT " + table.name +
                ", RESET (autovacuum_enabled)");
    pg::execute("ALTER TABLE " + pg::relation_name(parking) + " RENAME TO " + pg::quote_name(name.name));
    std::string others;
    for (const setup::TargetIndex& index : setup::indexes_of(parking)) {
      const std::string quoted = setup::quoted({name.schema, index.name});
      if (index.primary) {
        pg::execute("ALTER INDEX " + quoted + " RENAME TO " + pg::quote_name(setup::free_name(name, "_pkey").name));
      } else {
        others += (others.empty() ? "" : ", ") + quoted;
      }
    }
    if (!others.empty()) pg::execute("DROP INDEX " + others);
  }
  pg::execute("COMMENT ON TABLE " + deleted + " IS " +
              pg::quote_text("The rows of " + table.name + " that MySQL had deleted before the cut-over."));
  catalog::record_deleted_table(table.oid(), setup::find_relation(name));
  return deleted;
}

void drop_marks(const Table& table) {
  if (const Oid view = catalog::find_live_view(table.oid())) {
    std::vector<std::string> columns;
    for (const setup::TargetColumn& column : setup::columns_of(view)) columns.push_back(column.name);
    const std::string options =
        pg::query("SELECT ' WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = $1",
                  {view})[0]
            .text(0);
    const std::string name = pg::relation_name(view);
    const pg::AsRole owner(pg::relation_owner(view));
    pg::execute("CREATE OR REPLACE VIEW " + name + options + " AS SELECT " + setup::column_list(columns) + " FROM " +
                table.name);
    pg::execute("COMMENT ON VIEW " + name + " IS " +
                pg::quote_text("Since the cut-over, all rows of " + table.name + "."));
  }
  const pg::AsOwner owner(table.oid());
  pg::execute("ALTER TABLE " + table.name + " DROP " + pg::quote_name(table.mapping.deleted_column) + ", DROP " +
              pg::quote_name(table.mapping.deleted_at_column));
}

}  // namespace

void add_mark_items(Plan& plan, const Table& table) {
  if (table.mapping.on_delete == catalog::OnDelete::kIgnore && !table.mapping.dropped) add_kept_rows_item(plan, table);
  if (table.is_marked.empty()) return;
  for (const pg::Record& row : pg::query(R"(
      SELECT coalesce(ev_class::regclass::text, (pg_identify_object(classid, objid, 0)).name, ''),
             CASE WHEN r.oid IS NULL THEN pg_describe_object(classid, objid, 0)
                  ELSE pg_describe_object('pg_class'::regclass, ev_class, 0) END,
             bool_or(deptype = 'a')
      FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
      LEFT JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid
      WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND attname = ANY ($2::name[])
        AND ev_class IS DISTINCT FROM $3 AND NOT (classid = 'pg_attrdef'::regclass AND deptype = 'a')
        AND NOT EXISTS (SELECT FROM pg_constraint c WHERE classid = c.tableoid AND objid = c.oid AND contype = 'n')
      GROUP BY 1, 2 ORDER BY 2)",
                                         {table.oid(), mark_names(table), catalog::find_live_view(table.oid())})) {
    const std::string name = row.text(0).empty() ? table.relation.name + "_marks" : row.text(0);
    const std::string uses = "The " + row.text(1) + " uses the marks of " + table.name + ", which the cut-over drops.";
    if (row.boolean(2)) {
      plan.add_manual(&table, Kind::kIndex, name, uses + " It goes with them.");
      continue;
    }
    plan.add_manual(&table, Kind::kView, name,
                    uses + " Drop it, or base it on the live view. If it is skipped, the two columns stay.");
    plan.items.back().status = Status::kBlocked;
    plan.items.back().needs_marks = true;
  }
}

catalog::RowCheck marks_check(const Table& table) {
  return {.target = table.oid(), .is_marks = true, .condition = table.is_marked};
}

MarkedRows find_marked_rows(const Plan& plan) {
  MarkedRows marked;
  for (const Table& table : plan.tables) {
    if (!table.is_marked.empty()) marked[&table] = marked_rows_of(table);
  }
  return marked;
}

void remove_marks(const Plan& plan, const MarkedRows& marked, const std::map<Oid, Oid>& parking) {
  // One statement deletes from all of an owner's tables, so that foreign keys between them, which a user's own targets
  // may have, neither refuse the rows nor cascade to those that have yet to be copied.
  std::map<Oid, std::pair<Oid, std::string>> deletes;  // by owner: one of the tables, and the WITH list
  for (const auto& [table, rows] : marked) {
    const pg::AsOwner owner(table->oid());
    const auto parked = parking.find(table->oid());
    const std::string deleted = make_deleted_table(*table, parked == parking.end() ? 0 : parked->second);
    if (pg::execute("INSERT INTO " + deleted + " SELECT t.* FROM " + rows) == 0) continue;
    auto& [any, list] = deletes[pg::current_role()];
    any = table->oid();
    list += (list.empty() ? "d" : ", d") + std::to_string(any) + " AS (DELETE FROM " + rows + ")";
  }
  for (const auto& [role, statement] : deletes) {
    const pg::AsOwner owner(statement.first);
    pg::execute("SET CONSTRAINTS ALL IMMEDIATE");  // a pending trigger would be in the way of ALTER TABLE
    pg::execute("WITH " + statement.second + " SELECT");
  }
  for (const auto& entry : marked) {
    const auto needs_them = [&](const Item& item) { return item.table == entry.first && item.needs_marks; };
    if (std::ranges::none_of(plan.items, needs_them)) drop_marks(*entry.first);
  }
}

}  // namespace cdc::cutover
