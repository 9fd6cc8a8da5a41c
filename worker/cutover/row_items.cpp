// The items that say where a target's rows are not MySQL's. A mirror may differ on purpose, but after a cut-over there
// is no other copy.
#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/cutover/plan.h"
#include "worker/precheck/checks.h"
#include "worker/setup/marks.h"

namespace cdc::cutover {
namespace {

void add_row_item(Plan& plan, const Table& table, const char* suffix, bool blocks, const std::string& detail) {
  plan.add_manual(&table, Kind::kTable, table.relation.name + suffix, detail);
  if (blocks) plan.items.back().status = Status::kBlocked;
}

void add_kept_rows_item(Plan& plan, const Table& table, bool has_deletes) {
  add_row_item(plan, table, "_kept_rows", has_deletes,
               std::string("With on_delete = 'ignore' the target ") + (has_deletes ? "keeps" : "may keep") +
                   " rows that MySQL has deleted, and the application would see them again. To have them marked and "
                   "moved away, run: SELECT mysql_cdc.set_delete_mode(" +
                   pg::quote_text(table.name) + ", 'soft');");
}

// For a target that the cut-over does not alter.
void add_staying_marks_item(Plan& plan, const Table& table) {
  bool has_marked = true;
  if (table.has_other_sources) {
    has_marked = false;  // the cut-over of the last of them moves the rows
  } else {
    precheck::attempt_as_owner(
        table.oid(),
        [&] {
          has_marked =
              !pg::query("SELECT FROM " + table.name + " WHERE " + setup::is_marked_sql(table.mapping) + " LIMIT 1")
                   .empty();
        },
        precheck::Reading::kAllRows);
  }
  std::string detail = table.unfit + " So its marks stay.";
  if (has_marked) {
    detail +=
        " The application would see the marked rows again. Save them if you need them, and run: SELECT "
        "mysql_cdc.purge_deleted(" +
        pg::quote_text(table.name) + ", 'infinity');";
  }
  add_row_item(plan, table, "_marked_rows", has_marked, detail);
}

}  // namespace

void add_row_items(Plan& plan, const Table& table) {
  const catalog::Mapping& mapping = table.mapping;
  if (!mapping.deleted_column.empty() && table.is_marked.empty()) add_staying_marks_item(plan, table);
  if (mapping.dropped) return;
  if (table.source.columns.empty()) {
    add_row_item(plan, table, "_definition", true,
                 "MySQL shows no table " + schema::display(mapping.table) +
                     ", so the target would get no constraints. If it was dropped or renamed just now, call wait_for.");
  }

  // A route's target has a mapping for each shard.
  const pg::Record counts = catalog::query(R"(
      SELECT sum(deletes) > 0, sum(replaced_texts)::bigint, bool_or(copied AND syncs_asked = 0)
      FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id WHERE target = $1::oid AND source_id = $2)",
                                           {table.oid(), mapping.source})[0];
  if (mapping.on_delete == catalog::OnDelete::kIgnore) add_kept_rows_item(plan, table, counts.boolean(0));
  // A rule skips the copy only of a table that starts empty.
  if (mapping.is_explicit() && counts.boolean(2)) {
    add_row_item(plan, table, "_older_rows", true,
                 "The table was mapped with snapshot => false, so the target may lack older rows. To copy them, run: "
                 "SELECT mysql_cdc.resync(" +
                     pg::quote_text(table.name) + ");");
  }
  if (counts.integer(1) > 0) {
    add_row_item(plan, table, "_replaced_texts", false,
                 "The table has had text with U+0000 or invalid bytes, which the target holds as U+FFFD. That breaks "
                 "serialized data, such as PHP's objects. A binary type in MySQL keeps every byte.");
  }
}

}  // namespace cdc::cutover
