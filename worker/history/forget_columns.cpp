// Rewrites the records and layouts that have a column.
#include "worker/history/forget_columns.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/exclusions.h"
#include "worker/history/history.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"

namespace cdc::history {
namespace {

// Returns the names that the records have for those columns, as a JSON object by layout.
std::string remove_from_layouts(int track, const std::vector<std::string>& numbers) {
  // Without its key, a record cannot be told to be a row's, so history no longer covers the time of such a layout.
  catalog::execute(
      "DELETE FROM mysql_cdc.history_span WHERE track = $1"
      " AND layout IN (SELECT id FROM mysql_cdc.history_layout WHERE track = $1 AND key && $2::integer[])",
      {track, numbers});
  const auto kept = [](const std::string& array) {
    return array + " = ARRAY(SELECT e FROM unnest(l.numbers, l." + array + ") u (n, e) WHERE n <> ALL ($2::integer[]))";
  };
  return catalog::query("WITH changed AS (UPDATE mysql_cdc.history_layout l SET " + kept("numbers") + ", " +
                            kept("source_columns") + ", " + kept("target_columns") + ", " + kept("types") + ", " +
                            kept("time_zones") + ", " + kept("initial_values") + R"(,
                              key = CASE WHEN l.key && $2::integer[] THEN '{}' ELSE l.key END
                            WHERE track = $1)
                          SELECT coalesce(jsonb_object_agg(id, ARRAY(
                            SELECT e FROM unnest(numbers, target_columns) u (n, e) WHERE n = ANY ($2::integer[]))), '{}')
                          FROM mysql_cdc.history_layout WHERE track = $1)",
                        {track, numbers})
      .at(0)
      .text(0);
}

// Version 0.1.0 did not record renames, so a member that no column is known by may be an excluded one.
void warn_of_unknown_members(Oid history, Oid target, const std::string& old_records) {
  const std::string table = pg::relation_name(history);
  const std::string members = pg::query("SELECT nullif(array_agg(DISTINCT member), '{}') FROM " + table +
                                            ", jsonb_object_keys(data) member WHERE " + old_records +
                                            " AND member NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = $1)",
                                        {target})
                                  .at(0)
                                  .text(0);
  if (members.empty()) return;
  pg::warning("old records in " + table + " have the columns " + members + ", whose later names are not known",
              "If they are excluded ones, run: UPDATE " + table + " SET data = data - " + pg::quote_text(members) +
                  "::text[];");
}

}  // namespace

ForgottenColumns::ForgottenColumns(Oid history) : history_(history) {
  if (history != 0) tracks_ = catalog::tracks_of_history(history);
}

bool ForgottenColumns::add(const catalog::Mapping& mapping, const std::vector<std::string>& source_names,
                           const std::set<std::string>& target_columns) {
  target_ = mapping.target;
  old_names_.insert(target_columns.begin(), target_columns.end());
  bool is_found = false;
  for (const catalog::HistoryTrack& track : tracks_) {
    if (track.mapping != mapping.id && track.mapping != 0) continue;
    std::map<int, catalog::HistoryLayout::Column> first;
    std::map<int, catalog::HistoryLayout::Column> last;
    for (const catalog::HistoryLayout& layout : catalog::layouts_of_track(track.id)) {
      for (const catalog::HistoryLayout::Column& column : layout.columns) {
        first.emplace(column.number, column);
        last[column.number] = column;
      }
    }
    for (const auto& [number, column] : last) {
      const bool is_written = std::ranges::count(mapping.columns, column.target, &catalog::ColumnPair::target) != 0;
      if (!target_columns.contains(column.target) && (!catalog::has_name(source_names, column.source) || is_written))
        continue;
      numbers_[track.id].push_back(std::to_string(number));
      if (track.has_old_records) old_names_.insert(first.at(number).target);
      is_found = true;
    }
  }
  return is_found;
}

void ForgottenColumns::remove() const {
  if (history_ == 0 || (numbers_.empty() && old_names_.empty())) return;
  std::vector<std::string> names_by_layout;
  for (const auto& [track, numbers] : numbers_) names_by_layout.push_back(remove_from_layouts(track, numbers));

  const std::string table = pg::relation_name(history_);
  const bool has_layouts = has_recovery_columns(history_);
  const std::string old_records = has_layouts ? "coalesce(layout, 0) = 0" : "true";
  const pg::AsOwner owner(history_);
  if (has_layouts) {
    pg::execute("UPDATE " + table + R"( SET key = key - names, data = data - names, exact = nullif(exact - names, '{}'),
                   statement = NULL
                 FROM (SELECT e.key::integer, ARRAY(SELECT jsonb_array_elements_text(e.value))
                       FROM unnest($1::jsonb[]) object, jsonb_each(object) e) gone (of_layout, names)
                 WHERE layout = of_layout AND (data ?| names OR names <> '{}' AND statement IS NOT NULL))",
                {names_by_layout});
  }
  pg::execute("UPDATE " + table + " SET key = key - $1::text[], data = data - $1::text[], statement = NULL WHERE " +
                  old_records + " AND (data ?| $1::text[] OR statement IS NOT NULL)",
              {std::vector<std::string>(old_names_.begin(), old_names_.end())});
  warn_of_unknown_members(history_, target_, old_records);
}

}  // namespace cdc::history
