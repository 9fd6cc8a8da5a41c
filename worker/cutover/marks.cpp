// Finds a target's soft-deleted rows, moves them to <target>_deleted, and drops the mark columns.
#include "worker/cutover/marks.h"

#include <algorithm>

#include "worker/catalog/erasures.h"
#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/precheck/checks.h"
#include "worker/setup/names.h"

#include "worker/pg/postgres.h"

namespace cdc::cutover {
namespace {

// Beyond this, a scan is quicker than a list.
constexpr std::size_t kLongestTidList = 1 << 20;  // bytes

std::vector<std::string> mark_names(const Table& table) {
  return {table.mapping.deleted_column, table.mapping.deleted_at_column};
}

// The user's own foreign keys accept a marked parent, and would be false once it has moved.
void add_reference_items(Plan& plan, const Table& table) {
  if (!table.trouble.empty()) return;
  for (const pg::Record& key : pg::query(R"(
      SELECT conname, conrelid,
             (SELECT string_agg(format('p.%I OPERATOR(%s.%s) c.%I', p.attname, oprnamespace::regnamespace, oprname, c.attname), ' AND ')
              FROM unnest(confkey, conkey, conpfeqop) part (parent, child, equals) JOIN pg_operator o ON o.oid = equals
              JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = parent
              JOIN pg_attribute c ON c.attrelid = conrelid AND c.attnum = child)
      FROM pg_constraint WHERE confrelid = $1 AND conparentid = 0 ORDER BY 1, 2)",
                                         {table.oid()})) {
    const auto child = std::ranges::find(plan.tables, key.oid(1), &Table::oid);
    const bool has_marks = child != plan.tables.end() && !child->is_marked.empty();
    const std::string sql = "SELECT FROM (SELECT * FROM " + precheck::rows_of(table.oid()) + " t WHERE " +
                            table.is_marked + ") p JOIN (SELECT * FROM " + precheck::rows_of(key.oid(1)) + " t" +
                            (has_marks ? " WHERE NOT (" + child->is_marked + ")" : "") + ") c ON " + key.text(2) +
                            " LIMIT 1";
    bool refers = true;
    const auto error = precheck::attempt_as_owner(
        table.oid(), [&] { refers = !pg::query(sql).empty(); }, precheck::Reading::kAllRows);
    if (!refers) continue;
    plan.add_manual(&table, Kind::kForeignKey, key.text(0),
                    "By this foreign key, rows of " + pg::relation_name(key.oid(1)) +
                        (error ? " may refer (" + error->message + ")" : " refer") +
                        " to marked rows, which the cut-over moves away. Change those rows, or drop the key. If it is "
                        "skipped, they stay without a parent.");
    plan.items.back().status = Status::kBlocked;
  }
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
  if (table.is_marked.empty()) return;
  add_reference_items(plan, table);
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
  for (const auto& [table, rows] : marked) {
    const pg::AsOwner owner(table->oid());
    const auto parked = parking.find(table->oid());
    const std::string deleted = make_deleted_table(*table, parked == parking.end() ? 0 : parked->second);
    const std::uint64_t copied = pg::execute("INSERT INTO " + deleted + " SELECT t.* FROM " + rows);
    if (copied == 0) continue;
    // MySQL has run its triggers and cascades for these rows long ago, and no row may change once it has been checked.
    catalog::write_as_replica();
    pg::execute("SET CONSTRAINTS ALL IMMEDIATE");  // a pending trigger would be in the way of ALTER TABLE
    if (pg::execute("DELETE FROM " + rows) != copied) {
      throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                      "the marked rows of " + table->name + " cannot be moved",
                      "A trigger or rule that also fires for the stream keeps them from being deleted.",
                      "Disable it for the cut-over.");
    }
  }
  for (const auto& entry : marked) {
    const auto needs_them = [&](const Item& item) { return item.table == entry.first && item.needs_marks; };
    if (std::ranges::none_of(plan.items, needs_them)) drop_marks(*entry.first);
  }
}

}  // namespace cdc::cutover
