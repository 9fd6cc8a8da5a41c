// A row's records fall into runs, each of which begins with an insert or with an image from the source. Within a run
// the values are handed on through the target, so a doubt holds until the run ends.
#include "worker/recovery/undo_doubts.h"

#include <algorithm>

#include "worker/history/recorded_types.h"
#include "worker/pg/spi.h"

namespace cdc::recovery {
namespace {

using catalog::HistoryLayout;

constexpr const char* kIsOldFromTarget = "op IN ('-U', '-D') AND replaced IS NULL";

// The column's jsonb in a record, or NULL where the record's layout lacks it or has it in another form.
std::string comparable_value(const history::Track& track, const HistoryLayout::Column& column) {
  std::string sql = "CASE layout";
  for (const HistoryLayout& layout : track.layouts) {
    const HistoryLayout::Column* then = layout.find(column.number);
    if (then == nullptr || then->time_zone != column.time_zone || !history::is_recorded_alike(then->type, column.type))
      continue;
    sql += " WHEN " + std::to_string(layout.id) + " THEN data -> " + pg::quote_text(then->target);
  }
  return sql + " END";
}

// The name of a column that differs from the row's record before, or NULL.
std::string altered_column(const TableRecords& records) {
  const history::Track& track = records.recorded->track;
  const schema::Table& definition = *records.table.definition;
  const HistoryLayout& layout = track.layout_by_id(records.layout);
  std::string cases;
  for (const catalog::ColumnPair& pair : records.recorded->mapping->columns) {
    const HistoryLayout::Column* column = layout.find(track.number_of(pair.target));
    const std::optional<std::size_t> place = schema::find_column(definition, pair.source);
    if (column == nullptr || !place || definition.columns[*place].generated != schema::Generated::kNo) continue;
    const std::string value = comparable_value(track, *column);
    cases += " WHEN " + value + " <> lag(" + value + ") OVER of_row THEN " + pg::quote_text(pair.source);
  }
  return cases.empty() ? "NULL::text" : "CASE" + cases + " END";
}

}  // namespace

void require_faithful_target(const TableRecords& records) {
  if (records.table.key.empty()) return;
  const history::Track& track = records.recorded->track;
  const std::string history = pg::relation_name(track.history);
  const std::string is_old = kIsOldFromTarget;
  // While rows wait to be read again, a partial update may have been a REPLACE that reset the other columns.
  const bool is_in_gap = std::ranges::none_of(records.recorded->spans, [&](const catalog::HistorySpan& span) {
    return span.first_id < records.ids.last && span.last_id.value_or(records.ids.last) >= records.ids.last;
  });
  const std::string doubt = "CASE WHEN " + is_old + " AND lag(op) OVER of_row IN ('+I', '+U') THEN " +
                            altered_column(records) +
                            " WHEN $4 AND id <= $1 AND op = '+U' AND cause = 'change' AND replaced IS NULL THEN '' END";
  const std::string runs =
      "SELECT id, key, op, replaced, layout, " + doubt +
      " AS doubt, count(*) FILTER (WHERE op = '+I' OR replaced IS NOT NULL) OVER of_row AS run FROM " + history +
      " WHERE id + 0 <= $2 AND key IN (SELECT key FROM " + history +
      " WHERE id > $1 AND id <= $2 AND layout = $3 AND " + is_old + ") WINDOW of_row AS (PARTITION BY key ORDER BY id)";
  const std::vector<pg::Record> found =
      pg::query("SELECT key, held FROM (SELECT *, max(doubt) OVER (PARTITION BY key, run ORDER BY id) AS held FROM (" +
                    runs + ") runs) judged WHERE id > $1 AND held IS NOT NULL AND " + is_old + " LIMIT 1",
                {records.ids.after, records.ids.last, records.layout, is_in_gap});
  if (found.empty()) return;
  const std::string column = found.front().text(1);
  refuse_undo("the row " + found.front().text(0) + " of " + track.source_table + " has no exact record",
              "The binlog does not have all of its values, and " +
                  (column.empty() ? "the target was not known to have them."
                                  : "a trigger or another writer had changed column " + schema::quote(column) +
                                        " in the target."));
}

}  // namespace cdc::recovery
