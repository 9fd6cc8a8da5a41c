// Finds or starts a mapping's track, and adds a layout when its columns change.
#include "worker/history/tracks.h"

#include <algorithm>
#include <utility>

#include "worker/catalog/sources.h"
#include "worker/catalog/tracked.h"
#include "worker/history/history.h"
#include "worker/history/recorded_types.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"

namespace cdc::history {
namespace {

using catalog::HistoryLayout;
using catalog::HistoryTrack;

// Reads the first record in an order of ids. Only the table's owner is sure to have the right.
std::optional<pg::Record> end_record(Oid history, const std::string& select, const char* order) {
  const pg::AsOwner owner(history);
  std::vector<pg::Record> rows = pg::query(
      "SELECT " + select + " FROM " + pg::relation_name(history) + " ORDER BY id " + order + " LIMIT $1", {1});
  return rows.empty() ? std::nullopt : std::optional(std::move(rows.front()));
}

catalog::RecordId oldest_record(Oid history) {
  const std::optional<pg::Record> oldest = end_record(history, "id", "ASC");
  return oldest ? oldest->integer(0) : 0;
}

bool target_has_rows(const catalog::Mapping& mapping, const std::string& source) {
  const pg::AsOwner owner(mapping.target);
  const std::string rows = mapping.shares_target() ? catalog::shard_condition(source, mapping.table) : "true";
  return !pg::query("SELECT FROM " + pg::relation_name(mapping.target) + " WHERE " + rows + " LIMIT 1").empty();
}

// The track that an earlier mapping of the target has left, or a new one.
HistoryTrack attach_track(const catalog::Mapping& mapping) {
  const std::string source = catalog::find_source(mapping.source).value().name;
  HistoryTrack track;
  for (HistoryTrack& left : catalog::tracks_of_history(mapping.history)) {
    if (left.mapping != 0 || left.is_shard != mapping.shares_target()) continue;
    if (left.is_shard && (left.source != source ||
                          catalog::layouts_of_track(left.id).back().source_table != schema::display(mapping.table))) {
      continue;
    }
    track = std::move(left);
  }
  if (track.id == 0) {
    const std::optional<pg::Record> oldest = end_record(mapping.history, "layout", "ASC");
    track.has_old_records = oldest && oldest->is_null(0);
    track.joined_id = last_record(mapping.history);
    track.base_id = track.has_old_records ? 0 : track.joined_id;
    track.needs_baseline = track.has_old_records || target_has_rows(mapping, source);
  } else {
    track.needs_baseline = true;
    if (auto span = catalog::last_span(track.id); span && !span->last_id) {
      span->last_id = last_record(mapping.history);
      catalog::store_span(*span);
    }
  }
  track.history = mapping.history;
  track.target = mapping.target;
  track.mapping = mapping.id;
  track.source = source;
  track.is_shard = mapping.shares_target();
  return track;
}

// An ALTER has given all live rows the same value in an added column.
std::string initial_value(const catalog::Mapping& mapping, const std::string& column, const std::string& live_rows) {
  const pg::AsOwner owner(mapping.target);
  const std::string name = pg::quote_name(column);
  // format() gives the text that the type reads back, which a cast to text need not.
  const std::vector<pg::Record> rows =
      pg::query("SELECT num_nulls(" + name + ") = 1, format('%s', " + name + ") FROM " +
                pg::relation_name(mapping.target) + " WHERE " + live_rows + " LIMIT 1");
  if (rows.empty()) return std::string(catalog::kDefaultValue);
  return rows.front().boolean(0) ? "NULL" : pg::quote_text(rows.front().text(1));
}

struct Alteration {
  const ColumnOrigins& origins;
  const std::optional<std::string>& live_rows;
};

HistoryLayout present_layout(const catalog::Mapping& mapping, const std::vector<std::string>& key,
                             const std::vector<HistoryLayout>& earlier, const Alteration* alteration) {
  int last_number = 0;
  for (const HistoryLayout& each : earlier) {
    for (const HistoryLayout::Column& column : each.columns) last_number = std::max(last_number, column.number);
  }
  const auto number_before = [&](const std::string& source) {
    if (earlier.empty() || (alteration != nullptr && !alteration->origins.contains(source))) return 0;
    const auto found =
        std::ranges::find(earlier.back().columns, alteration != nullptr ? alteration->origins.at(source) : source,
                          &HistoryLayout::Column::source);
    return found == earlier.back().columns.end() ? 0 : found->number;
  };

  HistoryLayout layout;
  layout.source_table = schema::display(mapping.table);
  layout.has_query = !mapping.query.empty();
  const std::vector<store::TargetColumn> columns = store::columns_of(mapping.target);
  const std::string& zone = mapping.settings.time_zone;
  const auto tracked = zone.empty() ? std::nullopt : catalog::find_tracked(mapping.source, mapping.table);
  for (const catalog::ColumnPair& pair : mapping.columns) {
    const store::TargetColumn* written = store::find_exact(columns, pair.target);
    if (written == nullptr) continue;
    HistoryLayout::Column column{number_before(pair.source), pair.source, pair.target, recorded_type(written->type)};
    if (const auto place = tracked ? schema::find_column(tracked->table, pair.source) : std::nullopt;
        place && tracked->table.columns[*place].type == schema::Type::kDateTime && is_instant(column.type)) {
      column.time_zone = zone;
    }
    if (column.number == 0) {
      column.number = ++last_number;
      if (alteration != nullptr && alteration->live_rows)
        column.initial = initial_value(mapping, pair.target, *alteration->live_rows);
    }
    if (std::ranges::count(key, pair.target) != 0) layout.key.push_back(column.number);
    layout.columns.push_back(std::move(column));
  }
  std::ranges::sort(layout.key);
  return layout;
}

bool is_same_layout(const HistoryLayout& a, const HistoryLayout& b) {
  return a.source_table == b.source_table && a.has_query == b.has_query && a.key == b.key &&
         a.columns.size() == b.columns.size() &&
         std::ranges::all_of(a.columns, [&](const HistoryLayout::Column& column) {
           const HistoryLayout::Column* other = b.find(column.number);
           return other != nullptr && other->source == column.source && other->target == column.target &&
                  other->type == column.type && other->time_zone == column.time_zone;
         });
}

bool is_alike(const HistoryLayout::Column& a, const HistoryLayout::Column& b) {
  return is_recorded_alike(a.type, b.type) && a.time_zone == b.time_zone;
}

// Whether a row has the same values in `key` under both layouts, so that its records can be told to be one row's.
bool keeps_keys(const HistoryLayout& before, const HistoryLayout& after) {
  return before.key == after.key && std::ranges::all_of(after.key, [&](int number) {
           return is_alike(*before.find(number), *after.find(number));
         });
}

// Whether the older records, read in the new columns, are sure to equal the target.
bool keeps_values(const HistoryLayout& before, const HistoryLayout& after) {
  return std::ranges::all_of(after.columns, [&](const HistoryLayout::Column& column) {
    const HistoryLayout::Column* old = before.find(column.number);
    return old == nullptr ? !column.initial.empty() : is_alike(*old, column);
  });
}

void update_layout(HistoryTrack& track, const catalog::Mapping& mapping, const std::vector<std::string>& key,
                   const Alteration* alteration) {
  const std::vector<HistoryLayout> earlier = catalog::layouts_of_track(track.id);
  const HistoryLayout layout = present_layout(mapping, key, earlier, alteration);
  if (!earlier.empty()) {
    if (is_same_layout(earlier.back(), layout)) return;
    if (!keeps_keys(earlier.back(), layout)) {
      track.base_id = last_record(track.history);
      track.needs_baseline = true;
    }
    // Under `ignore` the target cannot give a baseline. There, the resync that changed values bring records every row.
    track.needs_baseline |= mapping.on_delete != catalog::OnDelete::kIgnore && !keeps_values(earlier.back(), layout);
  }
  track.layout = catalog::insert_layout(track.id, layout);
  catalog::store_track(track);
}

}  // namespace

std::optional<HistoryTrack> note_layout(const catalog::Mapping& mapping, const std::vector<std::string>& key) {
  if (!has_recovery_columns(mapping.history)) return std::nullopt;
  std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping.id);
  if (track && track->history != mapping.history) {
    catalog::release_track(mapping.id);
    track.reset();
  }
  if (!track) {
    track = attach_track(mapping);
    catalog::store_track(*track);
  }
  update_layout(*track, mapping, key, nullptr);
  return track;
}

void note_altered_layout(const catalog::Mapping& mapping, const std::vector<std::string>& key,
                         const ColumnOrigins& origins, const std::optional<std::string>& live_rows) {
  std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping.id);
  const Alteration alteration{origins, live_rows};
  if (track) update_layout(*track, mapping, key, &alteration);
}

void restart_track(const catalog::Mapping& mapping) {
  std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping.id);
  if (!track) return;
  track->base_id = last_record(track->history);
  track->needs_baseline = false;
  catalog::store_track(*track);
}

void require_baseline(catalog::MappingId mapping) {
  std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping);
  if (!track || std::exchange(track->needs_baseline, true)) return;
  catalog::store_track(*track);
}

bool has_repairs_after(const HistoryTrack& track, const catalog::HistorySpan& span) {
  const pg::AsOwner owner(track.history);
  return !pg::query("SELECT FROM " + pg::relation_name(track.history) +
                        " WHERE id > $1 AND cause IN ('copy', 'resync') AND layout = $2 LIMIT 1",
                    {span.last_id, track.layout})
              .empty();
}

catalog::RecordId last_record(Oid history) {
  const std::optional<pg::Record> last = end_record(history, "id", "DESC");
  return last ? last->integer(0) : 0;
}

void note_oldest_record(Oid history) { catalog::store_oldest_id(history, oldest_record(history)); }

bool has_lost_records(const HistoryTrack& track) {
  return track.oldest_id != 0 && oldest_record(track.history) != track.oldest_id;
}

}  // namespace cdc::history
