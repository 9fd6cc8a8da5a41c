// Records are never rewritten. What differs between their layouts becomes a CASE on the record's layout.
#include "worker/history/reading.h"

#include <algorithm>
#include <cassert>
#include <map>

#include "worker/history/recorded_types.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/values/time_zone.h"

#include "worker/pg/postgres.h"

namespace cdc::history {
namespace {

using catalog::HistoryLayout;

ReadValue read_text(const std::string& text, const HistoryLayout::Column& recorded, const Track& track,
                    const WantedColumn& wanted) {
  const HistoryLayout::Column* present = track.layouts.back().find(recorded.number);
  if (present == nullptr || present->time_zone == recorded.time_zone || !recorded.type.starts_with("timestamp")) {
    return read_value(text, recorded.type, wanted.type);
  }
  // The setting time_zone has changed, so a DATETIME goes by way of the time that MySQL has.
  std::string value = text + "::" + recorded.type;
  if (is_instant(recorded.type) && recorded.time_zone.empty()) return read_value(text, recorded.type, wanted.type);
  for (const std::string& zone : {recorded.time_zone, present->time_zone}) {
    if (!zone.empty()) value = values::TimeZone(zone).convert_sql('(' + value + ')');
  }
  return {value + "::" + wanted.type, ""};
}

ReadValue read_column(const Slice& slice, const HistoryLayout& layout, const WantedColumn& wanted) {
  const Track& track = *slice.track;
  if (track.is_shard && (wanted.name == catalog::kRouteSourceColumn || wanted.name == catalog::kRouteTableColumn)) {
    const std::string& constant = wanted.name == catalog::kRouteSourceColumn ? track.source : track.source_table;
    return read_value(pg::quote_text(constant), wanted.type, wanted.type);
  }
  const int number = track.number_of(wanted.name);
  if (track.layout_by_id(slice.layout).find(number) == nullptr) return {"NULL::" + wanted.type, ""};
  if (const HistoryLayout::Column* column = layout.find(number)) {
    const std::string name = pg::quote_text(column->target);
    const std::string in_data =
        column->type == "jsonb" ? "nullif(h.data -> " + name + ", 'null')::text" : "h.data ->> " + name;
    return read_text("coalesce(h.exact ->> " + name + ", " + in_data + ")", *column, track, wanted);
  }
  const auto added = std::ranges::find_if(track.layouts, [&](const HistoryLayout& each) { return each.find(number); });
  const std::string& initial = added->find(number)->initial;
  if (added->id < layout.id || initial.empty() || initial == catalog::kDefaultValue)
    return {"NULL::" + wanted.type, ""};
  // The subquery keeps the planner from converting a value that no row may need.
  return read_text("(SELECT " + initial + "::text)", *added->find(number), track, wanted);
}

std::string keyed_rows_sql(const RecordSql& records, const std::string& select, bool by_key) {
  return "SELECT 1::bigint AS copies, " + select + " FROM (SELECT DISTINCT ON (s.track, " + records.row_name() +
         ") h.op, h.data, h.exact, h.partial, s.layout" + records.from_where(by_key) + " ORDER BY s.track, " +
         records.row_name() + ", h.id DESC) h, LATERAL (SELECT h.layout) s WHERE h.op IN ('+I', '+U')";
}

// Equal rows are compared as text, since not every type has an equality.
std::string keyless_rows_sql(const RecordSql& records, const std::string& select, std::size_t columns) {
  const std::string values = value_names(columns);
  const std::string row = "ROW(0" + values + ")::text COLLATE \"C\"";
  return "SELECT * FROM (SELECT DISTINCT ON (" + row + ") sum(sign) OVER (PARTITION BY " + row +
         ") AS copies, partial, lossy" + values +
         " FROM (SELECT CASE WHEN h.op IN ('+I', '+U') THEN 1 ELSE -1 END AS sign, " + select + records.from_where() +
         ") signed) summed WHERE copies <> 0";
}

}  // namespace

Track::Track(catalog::HistoryTrack stored, const catalog::Mapping* present)
    : catalog::HistoryTrack(std::move(stored)), layouts(catalog::layouts_of_track(id)) {
  assert(!layouts.empty() && layouts.back().id == layout);
  source_table = present != nullptr ? schema::display(present->table) : layouts.back().source_table;
  const auto add = [&](const std::string& name, int number) {
    const auto clashes = [&](const auto& each) { return each.first == name || each.second == number; };
    if (std::ranges::none_of(numbers, clashes)) numbers.emplace_back(name, number);
  };
  if (present != nullptr) {
    for (const catalog::ColumnPair& pair : present->columns) {
      const auto column = std::ranges::find(layouts.back().columns, pair.source, &HistoryLayout::Column::source);
      // A column that no layout has yet still keeps its name from an older one.
      add(pair.target, column != layouts.back().columns.end() ? column->number : -static_cast<int>(numbers.size()) - 1);
    }
  }
  // The target keeps a column that the source has dropped, under its last name.
  for (auto each = layouts.rbegin(); each != layouts.rend(); ++each) {
    for (const HistoryLayout::Column& column : each->columns) add(column.target, column.number);
  }
}

const HistoryLayout& Track::layout_by_id(int id) const {
  const auto found = std::ranges::find(layouts, id, &HistoryLayout::id);
  assert(found != layouts.end());
  return *found;
}

int Track::number_of(const std::string& target_column) const {
  const auto found = std::ranges::find(numbers, target_column, &std::pair<std::string, int>::first);
  return found == numbers.end() ? 0 : std::max(found->second, 0);
}

Oid reading_owner(const catalog::HistoryTrack& track) {
  const Oid owner = pg::relation_owner(track.target);
  const pg::Record facts = pg::query(R"(
      SELECT has_table_privilege($1::oid, h.oid, 'SELECT') AND (NOT relrowsecurity OR pg_has_role($1::oid, relowner, 'USAGE')),
             (SELECT min(attname::text) FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
              WHERE attrelid = $3::oid AND attnum > 0 AND NOT pg_has_role(typowner, h.relowner, 'USAGE'))
      FROM pg_class h WHERE h.oid = $2::oid)",
                                     {owner, track.history, track.target})
                               .at(0);
  if (facts.boolean(0)) return track.target;
  if (facts.is_null(1)) return track.history;
  const std::string history = pg::relation_name(track.history);
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                  "the owner of " + pg::relation_name(track.target) + " may not read all of " + history,
                  "Column " + pg::quote_name(facts.text(1)) +
                      " has another role's type, whose code must not run with the rights of the history's owner.",
                  "Run: ALTER TABLE " + history + " OWNER TO " + pg::quoted_role(owner) + ';');
}

RecordSql::RecordSql(std::vector<Slice> slices) : slices_(std::move(slices)) { assert(!slices_.empty()); }

template <typename F>
std::string RecordSql::by_layout(F expression) const {
  std::map<std::string, std::string> layouts_by_sql;
  for (const Slice& slice : slices_) {
    for (const HistoryLayout& layout : slice.track->layouts) {
      std::string& ids = layouts_by_sql[expression(slice, layout)];
      ids += (ids.empty() ? "" : ", ") + std::to_string(layout.id);
    }
  }
  if (layouts_by_sql.size() == 1) return '(' + layouts_by_sql.begin()->first + ')';
  std::string sql = "CASE";
  for (const auto& [then, ids] : layouts_by_sql) sql += " WHEN s.layout IN (" + ids + ") THEN " + then;
  return sql + " END";
}

std::string RecordSql::from_where(bool by_key) const {
  std::string bounds;
  std::string old_layout;  // a record of version 0.1.0 is read with the first layout of its track
  for (const Slice& slice : slices_) {
    const Track& track = *slice.track;
    for (const HistoryLayout& layout : track.layouts) {
      bounds += (bounds.empty() ? "(" : ", (") + std::to_string(layout.id) + ", " + std::to_string(track.id) + ", " +
                std::to_string(slice.base_id) + "::bigint, " + std::to_string(slice.last_id) + "::bigint)";
    }
    if (!track.has_old_records) continue;
    const std::string is_own = !track.is_shard
                                   ? "true"
                                   : std::string("(h.data ->> '") + catalog::kRouteSourceColumn + "', h.data ->> '" +
                                         catalog::kRouteTableColumn + "') = (" + pg::quote_text(track.source) + ", " +
                                         pg::quote_text(track.layouts.front().source_table) + ')';
    old_layout += " WHEN " + is_own + " THEN " + std::to_string(track.layouts.front().id);
  }
  const std::string layout = old_layout.empty() ? "h.layout" : "coalesce(h.layout, CASE" + old_layout + " END)";
  const std::string ids = "h.id > " + std::to_string(std::ranges::min(slices_, {}, &Slice::base_id).base_id) +
                          " AND h.id <= " + std::to_string(std::ranges::max(slices_, {}, &Slice::last_id).last_id);
  // With "+ 0", a lookup by key cannot be planned as a scan of the primary key.
  return " FROM " + pg::relation_name(slices_.front().track->history) + " h JOIN (VALUES " + bounds +
         ") s (layout, track, base_id, last_id) ON s.layout = " + layout +
         " AND h.id + 0 > s.base_id AND h.id + 0 <= s.last_id WHERE " + (by_key ? "h.key = ANY ($1::jsonb[])" : ids);
}

std::string RecordSql::row_name() const {
  const auto name = [](const Slice& /*slice*/, const HistoryLayout& layout) {
    std::string parts;
    for (const int number : layout.key) {
      parts += (parts.empty() ? "h.key -> " : ", h.key -> ") + pg::quote_text(layout.find(number)->target);
    }
    return (layout.key.size() == 1 ? "(" : "jsonb_build_array(") + parts + ")::text";
  };
  return by_layout(name) + " COLLATE \"C\"";
}

std::string RecordSql::value(const WantedColumn& column) const {
  return by_layout(
      [&](const Slice& slice, const HistoryLayout& layout) { return read_column(slice, layout, column).value; });
}

std::string RecordSql::lossy_column(std::span<const WantedColumn> columns) const {
  return by_layout([&](const Slice& slice, const HistoryLayout& layout) {
    std::string cases;
    for (const WantedColumn& column : columns) {
      const std::string is_lossy = read_column(slice, layout, column).is_lossy;
      if (!is_lossy.empty()) cases += " WHEN " + is_lossy + " THEN " + pg::quote_text(column.name);
    }
    return cases.empty() ? "NULL::text" : "CASE" + cases + " END";
  });
}

std::string value_names(std::size_t count) {
  std::string names;
  for (std::size_t i = 0; i < count; ++i) names += ", c" + std::to_string(i);
  return names;
}

std::string live_rows_sql(const std::vector<Slice>& slices, std::span<const WantedColumn> columns, bool by_key) {
  std::string sql;
  // While an ALTER makes its way through a route's shards, only some of them may have a key.
  for (const bool has_key : {true, false}) {
    std::vector<Slice> part = slices;
    std::erase_if(part,
                  [&](const Slice& each) { return each.track->layout_by_id(each.layout).key.empty() == has_key; });
    if (part.empty()) continue;
    const RecordSql records(std::move(part));
    std::string select = "coalesce(h.partial, false) AS partial, " + records.lossy_column(columns) + " AS lossy";
    for (std::size_t i = 0; i < columns.size(); ++i) {
      select += ", " + records.value(columns[i]) + " AS c" + std::to_string(i);
    }
    sql += sql.empty() ? "(" : " UNION ALL (";
    sql += has_key ? keyed_rows_sql(records, select, by_key) : keyless_rows_sql(records, select, columns.size());
    sql += ')';
  }
  return sql;
}

}  // namespace cdc::history
