// A key can belong to one row after another. The records from a row's arrival under a key to its delete are a "stay".
// A change of the key ends one stay with -D and begins another with +I, and both records have the same position and
// step. A stay that leads to or from the erased row is its own. One that left for another key before is not.
#include "worker/recovery/row_records.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "worker/history/history.h"
#include "worker/history/reading.h"
#include "worker/history/recorded_types.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/rights.h"

namespace cdc::recovery {
namespace {

using ColumnSet = std::set<std::string>;

// The records that were written with one set of columns.
struct Era {
  struct Column {
    std::string recorded_as;
    std::string type;  // empty if it is not known
  };
  int layout = 0;                           // 0 for the records of version 0.1.0
  std::string records;                      // an SQL condition on `h`
  std::map<std::string, Column> columns{};  // by their present names
  ColumnSet key{};
};

struct HistoryEntry {
  std::int64_t id = 0;
  std::string op;
  std::string position;
  bool is_logged = false;  // from the binlog or a cascade, and so possibly one half of a change of the key
};
using Stay = std::vector<HistoryEntry>;

struct RecordedRow {
  std::int64_t id = 0;
  JsonValues values;
};

Era era_of(const history::Track& track, const catalog::HistoryLayout& layout) {
  Era era{layout.id, "h.layout = " + std::to_string(layout.id)};
  for (const catalog::HistoryLayout::Column& column : layout.columns) {
    const auto present = std::ranges::find(track.numbers, column.number, &std::pair<std::string, int>::second);
    const std::string name = present != track.numbers.end() ? present->first : "#" + std::to_string(column.number);
    era.columns[name] = {column.target, column.type};
    if (std::ranges::count(layout.key, column.number) != 0) era.key.insert(name);
  }
  return era;
}

// Version 0.1.0 did not record that it renamed a column. This is a JSON array of the members of a record's key that
// have none of the key's known names, so if there is one, it is the column that the record seems to lack.
std::string renamed_key_values(const Era& era) {
  std::string key = "h.key";
  for (const char* constant : catalog::kRouteColumns) key += " - " + pg::quote_text(constant);
  for (const auto& [name, column] : era.columns) {
    if (era.key.contains(name)) key += " - " + pg::quote_text(column.recorded_as);
  }
  return "jsonb_path_query_array(" + key + ", '$.*')";
}

std::optional<JsonValues> values_in(const JsonValues& row, const ColumnSet& columns) {
  JsonValues values;
  for (const std::string& name : columns) {
    const auto found = row.find(name);
    if (found == row.end() || found->second == "null") return std::nullopt;
    values.insert(*found);
  }
  return values.empty() ? std::nullopt : std::optional(values);
}

class RecordSearch {
 public:
  explicit RecordSearch(const ErasedRow& row)
      : row_(row), table_(pg::relation_name(row.history)), has_layouts_(history::has_recovery_columns(row.history)) {
    Era old{0, "true"};
    old.key.insert(row.key_columns.begin(), row.key_columns.end());
    for (const store::TargetColumn& column : store::columns_of(row.target)) {
      old.columns[column.name] = {column.name, ""};
      types_[column.name] = history::recorded_type(column.type);
    }
    std::string layouts = "-1";
    for (catalog::HistoryTrack& stored :
         has_layouts_ ? catalog::tracks_of_history(row.history) : std::vector<catalog::HistoryTrack>()) {
      if (stored.layout == 0) continue;
      const bool is_mapped = row.mapping && stored.mapping == row.mapping->id;
      const history::Track track(std::move(stored), is_mapped ? &*row.mapping : nullptr);
      for (const catalog::HistoryLayout& layout : track.layouts) layouts += ", " + std::to_string(layout.id);
      if (!is_mapped && !is_of_shard(track)) continue;
      for (const catalog::HistoryLayout& layout : track.layouts) eras_.push_back(era_of(track, layout));
      if (track.has_old_records) old = era_of(track, track.layouts.front());
    }
    old.layout = 0;
    old.records = (has_layouts_ ? "(h.layout IN (" + layouts + ")) IS NOT TRUE AND h.data @> " : "h.data @> ") +
                  pg::quote_text(json_object(row.shard));
    eras_.push_back(std::move(old));
    std::ranges::sort(eras_, std::greater{}, &Era::layout);
  }

  RowRecords run(const JsonValues& stored) {
    known_ = stored;
    known_.insert(row_.key.begin(), row_.key.end());
    const ColumnSet present(row_.key_columns.begin(), row_.key_columns.end());
    std::set<ColumnSet> done;
    search_under(present, true);
    done.insert(present);
    for (const Era& era : eras_) {
      if (done.insert(era.key).second) search_under(era.key, false);
    }
    return std::move(found_);
  }

  bool has_similar() {
    for (const Era& era : eras_) searched_.push_back(&era);
    return any_record(matching(row_.key, true));
  }

 private:
  bool is_of_shard(const history::Track& track) const {
    return row_.shard.empty() ||
           !pg::query("SELECT WHERE jsonb_build_array($1::text, $2::text) = jsonb_build_array($3::jsonb, $4::jsonb)",
                      {track.source, track.source_table, row_.shard.at(catalog::kRouteSourceColumn),
                       row_.shard.at(catalog::kRouteTableColumn)})
                .empty();
  }

  bool any_record(const std::string& condition) const {
    return !pg::query("SELECT FROM " + table_ + " h WHERE " + condition + " LIMIT 1").empty();
  }

  // Searches the records of the times when these columns were the key.
  void search_under(const ColumnSet& key, bool is_present) {
    searched_.clear();
    for (const Era& era : eras_) {
      if (era.key == key) searched_.push_back(&era);
    }
    const std::size_t count = found_.ids.size();
    if (const std::optional<JsonValues> values = values_in(known_, key)) {
      follow_key(*values, is_present);
    } else if (std::ranges::any_of(searched_, [&](const Era* era) { return has_columns(*era, row_.key); })) {
      follow_values();
    } else if (!is_present && any_record(in_searched([](const Era&) { return "true"; }))) {
      pg::warning(table_ + " has records from a time when the table had another key, which the row cannot be told by",
                  "Remove them with purge_history.");
    }
    // An older key is read from the row's oldest version.
    if (found_.ids.size() == count) return;
    for (const auto& [name, json] : read_record(*found_.ids.begin()).values) known_[name] = json;
  }

  static bool has_columns(const Era& era, const JsonValues& values) {
    return std::ranges::all_of(values, [&](const auto& value) { return era.columns.contains(value.first); });
  }

  std::string in_searched(const std::function<std::string(const Era&)>& condition) const {
    std::map<std::string, std::string> eras_by_sql;
    for (const Era* era : searched_) {
      std::string& records = eras_by_sql[condition(*era)];
      records += (records.empty() ? "" : " OR ") + era->records;
    }
    std::string sql = "false";
    for (const auto& [then, records] : eras_by_sql) sql += " OR (" + records + ") AND " + then;
    return '(' + sql + ')';
  }

  std::string has_value(const Era& era, const std::string& name, const std::string& json, bool loosely) const {
    const Era::Column& column = era.columns.at(name);
    const std::string member = pg::quote_text(column.recorded_as);
    const std::string value = pg::quote_text(json) + "::jsonb";
    const std::string text = '(' + value + " #>> '{}')";
    if (loosely || ignores_case(row_.target, name)) {
      return "lower(btrim(h.data ->> " + member + ")) = lower(btrim" + text + ')';
    }
    std::string sql = "h.data -> " + member + " = " + value + " OR h.data ->> " + member + " = " + text;
    const auto type = types_.find(name);
    if (type != types_.end() && !column.type.empty() && !history::is_recorded_alike(type->second, column.type)) {
      setup::attempt([&] {
        const history::ReadValue then = history::read_value(text, type->second, column.type);
        const auto old = pg::query("SELECT to_jsonb(" + then.value + ") WHERE (" +
                                   (then.is_lossy.empty() ? "false" : then.is_lossy) + ") IS NOT TRUE");
        if (!old.empty())
          sql += " OR h.data -> " + member + " = " + pg::quote_text(old.front().optional(0).value_or("[]"));
      });
    }
    if (era.layout == 0 && era.key.contains(name)) {
      sql += " OR NOT h.data ? " + member + " AND " + renamed_key_values(era) + " = jsonb_build_array(" + value + ')';
    }
    return '(' + sql + ')';
  }

  std::string matching(const JsonValues& values, bool loosely = false) const {
    return in_searched([&](const Era& era) {
      if (!has_columns(era, values)) return std::string("false");
      std::string sql = "true";
      for (const auto& [name, json] : values) sql += " AND " + has_value(era, name, json, loosely);
      return sql;
    });
  }

  std::vector<HistoryEntry> entries_with(const JsonValues& values) const {
    std::vector<HistoryEntry> entries;
    for (const pg::Record& row : pg::query("SELECT id, op, position, cause IN ('change', 'cascade') FROM " + table_ +
                                           " h WHERE " + matching(values) + " ORDER BY id")) {
      entries.push_back({row.integer(0), row.text(1), row.text(2), row.boolean(3)});
    }
    return entries;
  }

  RecordedRow read_record(std::int64_t id) const {
    const Era& old = eras_.back();
    const pg::Record record = pg::query("SELECT data, " + std::string(has_layouts_ ? "layout" : "0") +
                                            ", CASE jsonb_array_length(renamed) WHEN 1 THEN renamed -> 0 END FROM " +
                                            table_ + " h, " + renamed_key_values(old) + " renamed WHERE id = $1",
                                        {id})
                                  .at(0);
    const auto found_era = std::ranges::find(eras_, record.integer(1), &Era::layout);
    const Era& era = found_era != eras_.end() ? *found_era : old;
    const JsonValues data = json_members(record.text(0));
    RecordedRow row{id, {}};
    for (const auto& [name, column] : era.columns) {
      if (const auto found = data.find(column.recorded_as); found != data.end()) {
        row.values[name] = found->second;
      } else if (era.layout == 0 && era.key.contains(name) && !record.is_null(2)) {
        row.values[name] = record.text(2);
      }
    }
    return row;
  }

  // The other half of the change of a key, if the record is one half. Version 0.1.0 recorded no step, so its halves are
  // told by being the only two of a statement that are equal but for the key.
  std::optional<RecordedRow> other_half(const HistoryEntry& entry) const {
    if (!entry.is_logged || (entry.op != "+I" && entry.op != "-D")) return std::nullopt;
    const std::string keys = "ARRAY(SELECT jsonb_object_keys(r.key))";
    const std::string by_values = "r.op = '+I' AND h.statement IS NOT DISTINCT FROM r.statement AND r.data <> r.key" +
                                  (" AND h.data - " + keys + " = r.data - " + keys);
    const auto halves = pg::query(
        "SELECT h.id FROM " + table_ + " r JOIN " + table_ + " h ON h.position = r.position AND h.key <> r.key" +
            " WHERE r.id = $1 AND h.op = $2 AND " + in_searched([](const Era&) { return "true"; }) + " AND " +
            (has_layouts_ ? "(h.step = r.step OR r.step IS NULL AND " + by_values + ')' : by_values) + " LIMIT 2",
        {entry.id, entry.op == "+I" ? "-D" : "+I"});
    return halves.size() == 1 ? std::optional(read_record(halves.front().integer(0))) : std::nullopt;
  }

  std::vector<Stay> stays_under(const JsonValues& key) const {
    std::vector<Stay> stays;
    for (HistoryEntry& entry : entries_with(key)) {
      const HistoryEntry* last = stays.empty() ? nullptr : &stays.back().back();
      // A delete and an insert in one transaction, as by REPLACE, are one row's, unless either changes a key.
      const auto is_replace = [&] {
        return last->position == entry.position && !other_half(*last) && !other_half(entry);
      };
      if (last == nullptr || (last->op == "-D" && entry.op != "-D" && !is_replace())) stays.emplace_back();
      stays.back().push_back(std::move(entry));
    }
    return stays;
  }

  void follow_key(const JsonValues& key, bool is_present) {
    ColumnSet columns;
    for (const auto& value : key) columns.insert(value.first);
    std::vector<RecordedRow> leads;
    const auto take = [&](const Stay& stay) {
      for (const HistoryEntry& entry : stay) found_.ids.insert(entry.id);
      for (const HistoryEntry* end : {&stay.front(), &stay.back()}) {
        if (end->op != (end == &stay.front() ? "+I" : "-D")) continue;
        if (auto half = other_half(*end)) leads.push_back(std::move(*half));
      }
    };
    const std::vector<Stay> stays = stays_under(key);
    for (const Stay& stay : stays) {
      if (&stay == &stays.back() || !other_half(stay.back())) take(stay);
    }
    if (is_present) found_.is_deleted = !stays.empty() && stays.back().back().op == "-D";

    while (!leads.empty()) {
      const RecordedRow lead = std::move(leads.back());
      leads.pop_back();
      const std::optional<JsonValues> other_key = values_in(lead.values, columns);
      if (found_.ids.contains(lead.id) || !other_key) continue;
      const std::vector<Stay> others = stays_under(*other_key);
      for (const Stay& stay : others) {
        if (lead.id < stay.front().id || lead.id > stay.back().id) continue;
        take(stay);
        if (!is_present || &stay != &others.back()) continue;
        found_.has_moved = found_.has_moved || stay.back().op != "-D";
        found_.other_keys.push_back(*other_key);
      }
    }
  }

  // With no key, a row is known by its values, and an update leads to those that it had before. If a live row has the
  // same, their records cannot be told apart, and stay.
  void follow_values() {
    std::vector<JsonValues> versions{row_.key};
    for (std::size_t next = 0; next < versions.size(); ++next) {
      for (const HistoryEntry& entry : entries_with(JsonValues(versions[next]))) {
        if (!found_.ids.insert(entry.id).second || entry.op != "+U") continue;
        const auto before =
            pg::query("SELECT id FROM " + table_ + " WHERE id < $1 AND op = '-U' ORDER BY id DESC LIMIT 1", {entry.id});
        if (before.empty()) continue;
        const JsonValues old = read_record(before.front().integer(0)).values;
        bool is_live = true;
        setup::attempt([&] {
          is_live = setup::has_row(row_.target, rows_with(row_, row_.target, old) + " AND NOT " + row_.is_marked);
        });
        if (!is_live && std::ranges::count(versions, old) == 0) versions.push_back(old);
      }
    }
  }

  const ErasedRow& row_;
  const std::string table_;
  const bool has_layouts_;
  std::map<std::string, std::string> types_;  // of the target's columns
  std::vector<Era> eras_;                     // the newest first
  std::vector<const Era*> searched_;
  JsonValues known_;  // the oldest values of the row that have been found
  RowRecords found_;
};

}  // namespace

RowRecords find_records(const ErasedRow& row, const JsonValues& stored) {
  return row.history == 0 ? RowRecords{} : RecordSearch(row).run(stored);
}

bool has_similar_records(const ErasedRow& row) { return row.history != 0 && RecordSearch(row).has_similar(); }

}  // namespace cdc::recovery
