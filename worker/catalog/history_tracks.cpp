// The rows of history_track, history_layout and history_span.
#include "worker/catalog/history_tracks.h"

#include <algorithm>
#include <array>

#include "worker/catalog/access.h"
#include "worker/catalog/version.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::catalog {
namespace {

constexpr std::array<std::string_view, 8> kSpanEnds{"schema", "refetch", "resync", "failure",
                                                    "binlog", "drop",    "off",    "removal"};

// Selects a timestamptz as its Datum, whatever the session's settings.
std::string time_as_integer(const std::string& column) {
  return "(extract(epoch FROM " + column + " - '2000-01-01 00:00+00') * 1000000)::bigint";
}

pg::Param time_param(TimestampTz time, bool is_null) { return {TIMESTAMPTZOID, Int64GetDatum(time), is_null}; }

binlog::Position read_position(const std::string& text) {
  return binlog::parse_position(text).value_or(binlog::Position{});
}

std::vector<std::string> integers_as_texts(const std::vector<int>& numbers) {
  std::vector<std::string> texts;
  for (const int number : numbers) texts.push_back(std::to_string(number));
  return texts;
}

std::vector<HistoryTrack> select_tracks(const std::string& condition, const pg::Param& value) {
  std::vector<HistoryTrack> tracks;
  for (const pg::Record& row :
       query("SELECT id, history::oid, target::oid, mapping, source, is_shard, layout, base_id, has_old_records,"
             " needs_baseline, joined_id, " +
                 time_as_integer("joined_at") +
                 ", joined_position, oldest_id, purged_id FROM mysql_cdc.history_track WHERE " + condition +
                 " ORDER BY id + 0",
             {value})) {
    tracks.push_back({.id = static_cast<int>(row.integer(0)),
                      .history = row.oid(1),
                      .target = row.oid(2),
                      .mapping = static_cast<MappingId>(row.integer(3)),
                      .source = row.text(4),
                      .is_shard = row.boolean(5),
                      .layout = static_cast<int>(row.integer(6)),
                      .base_id = row.integer(7),
                      .has_old_records = row.boolean(8),
                      .needs_baseline = row.boolean(9),
                      .joined_id = row.integer(10),
                      .joined_at = row.integer(11),
                      .joined_position = read_position(row.text(12)),
                      .oldest_id = row.integer(13),
                      .purged_id = row.integer(14)});
  }
  return tracks;
}

std::vector<HistorySpan> select_spans(int track, const std::string& order) {
  std::vector<HistorySpan> spans;
  for (const pg::Record& row :
       query("SELECT id, layout, base_id, first_id, from_position, " + time_as_integer("from_at") +
                 ", whole_seconds, last_id, until_position, " + time_as_integer("until_at") +
                 ", ends_in_transaction, ended_by FROM mysql_cdc.history_span WHERE track = $1 ORDER BY " + order,
             {track})) {
    HistorySpan& span = spans.emplace_back();
    span.id = row.integer(0);
    span.track = track;
    span.layout = static_cast<int>(row.integer(1));
    span.base_id = row.integer(2);
    span.first_id = row.integer(3);
    span.from = {read_position(row.text(4)), row.integer(5)};
    span.whole_seconds = row.boolean(6);
    if (!row.is_null(7)) span.last_id = row.integer(7);
    if (row.is_null(11)) continue;
    span.until = {read_position(row.text(8)), row.integer(9)};
    span.ends_in_transaction = row.boolean(10);
    span.ended_by = static_cast<SpanEnd>(std::ranges::find(kSpanEnds, row.text(11)) - kSpanEnds.begin());
  }
  return spans;
}

}  // namespace

std::optional<HistoryTrack> track_of_mapping(MappingId mapping) {
  std::vector<HistoryTrack> tracks = select_tracks("mapping = $1", mapping);
  return tracks.empty() ? std::nullopt : std::optional(std::move(tracks.front()));
}

std::vector<HistoryTrack> tracks_of_history(Oid history) { return select_tracks("history = $1::oid", history); }

std::vector<HistoryTrack> tracks_of_source(const std::string& source) { return select_tracks("source = $1", source); }

void store_track(HistoryTrack& track) {
  const std::string columns =
      "(history, target, mapping, source, is_shard, layout, base_id, has_old_records, needs_baseline, joined_id,"
      " joined_at, joined_position, purged_id)";
  const std::string values = "($1, $2, nullif($3, 0), $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
  std::vector<pg::Param> params{track.history,
                                track.target,
                                track.mapping,
                                track.source,
                                track.is_shard,
                                track.layout,
                                track.base_id,
                                track.has_old_records,
                                track.needs_baseline,
                                track.joined_id,
                                time_param(track.joined_at, track.joined_at == 0),
                                binlog::to_string(track.joined_position),
                                track.purged_id};
  if (track.id == 0) {
    const std::string sql = "INSERT INTO mysql_cdc.history_track " + columns + " VALUES " + values + " RETURNING id";
    track.id = static_cast<int>(catalog::query(sql, params).at(0).integer(0));
    return;
  }
  params.emplace_back(track.id);
  catalog::execute("UPDATE mysql_cdc.history_track SET " + columns + " = " + values + " WHERE id = $14", params);
}

void store_oldest_id(Oid history, RecordId id) {
  execute("UPDATE mysql_cdc.history_track SET oldest_id = $2 WHERE history = $1::oid AND oldest_id <> $2",
          {history, id});
}

const HistoryLayout::Column* HistoryLayout::find(int number) const {
  const auto found = std::ranges::find(columns, number, &Column::number);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<HistoryLayout> layouts_of_track(int track) {
  std::vector<HistoryLayout> layouts;
  for (const pg::Record& row :
       query("SELECT id, source_table, numbers::text[], source_columns, target_columns, types, initial_values,"
             " key::text[], time_zones, has_query FROM mysql_cdc.history_layout WHERE track = $1 ORDER BY id + 0",
             {track})) {
    HistoryLayout& layout = layouts.emplace_back();
    layout.id = static_cast<int>(row.integer(0));
    layout.source_table = row.text(1);
    layout.has_query = row.boolean(9);
    const std::array fields{row.texts(2), row.texts(3), row.texts(4), row.texts(5), row.texts(6), row.texts(8)};
    for (std::size_t i = 0; i < fields[0].size(); ++i) {
      layout.columns.push_back({std::stoi(fields[0][i]), fields[1].at(i), fields[2].at(i), fields[3].at(i),
                                fields[4].at(i), fields[5].at(i)});
    }
    for (const std::string& number : row.texts(7)) layout.key.push_back(std::stoi(number));
  }
  return layouts;
}

int insert_layout(int track, const HistoryLayout& layout) {
  std::vector<std::string> numbers, sources, targets, types, initials, zones;
  for (const HistoryLayout::Column& column : layout.columns) {
    numbers.push_back(std::to_string(column.number));
    sources.push_back(column.source);
    targets.push_back(column.target);
    types.push_back(column.type);
    initials.push_back(column.initial);
    zones.push_back(column.time_zone);
  }
  const std::vector<pg::Record> rows = query(
      "INSERT INTO mysql_cdc.history_layout (track, source_table, numbers, source_columns, target_columns, types,"
      " initial_values, key, time_zones, has_query) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id",
      {track, layout.source_table, numbers, sources, targets, types, initials, integers_as_texts(layout.key), zones,
       layout.has_query});
  return static_cast<int>(rows.at(0).integer(0));
}

std::optional<HistorySpan> last_span(int track) {
  std::vector<HistorySpan> spans = select_spans(track, "id DESC LIMIT 1");
  return spans.empty() ? std::nullopt : std::optional(std::move(spans.front()));
}

std::vector<HistorySpan> spans_of_track(int track) { return select_spans(track, "id"); }

void store_span(HistorySpan& span) {
  const std::string columns =
      "(track, layout, base_id, first_id, from_at, from_position, whole_seconds, last_id, until_at, until_position,"
      " ends_in_transaction, ended_by)";
  const std::string values = "($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
  const auto if_ended = [&](pg::Param value) { return span.ended_by ? std::move(value) : pg::Param(std::nullopt); };
  std::vector<pg::Param> params{span.track,
                                span.layout,
                                span.base_id,
                                span.first_id,
                                time_param(span.from.at, false),
                                binlog::to_string(span.from.position),
                                span.whole_seconds,
                                if_ended(span.last_id),
                                time_param(span.until.at, !span.ended_by),
                                if_ended(binlog::to_string(span.until.position)),
                                if_ended(span.ends_in_transaction),
                                if_ended(kSpanEnds[static_cast<std::size_t>(span.ended_by.value_or(SpanEnd{}))])};
  if (span.id == 0) {
    const std::string sql = "INSERT INTO mysql_cdc.history_span " + columns + " VALUES " + values + " RETURNING id";
    span.id = catalog::query(sql, params).at(0).integer(0);
    return;
  }
  params.emplace_back(span.id);
  catalog::execute("UPDATE mysql_cdc.history_span SET " + columns + " = " + values + " WHERE id = $13", params);
}

void delete_spans(int track, std::int64_t up_to_span) {
  execute("DELETE FROM mysql_cdc.history_span WHERE track = $1 AND id <= $2", {track, up_to_span});
}

std::vector<Uncovered> uncovered_mappings(SourceId source, const std::optional<std::vector<MappingId>>& only) {
  std::vector<pg::Param> params{source};
  if (only) params.emplace_back(integers_as_texts(*only));
  const std::string sql = R"(
      SELECT m.id, m.database_name, m.table_name, wants_scan, wants_refetch, p.syncs_asked,
        (wants_scan OR wants_refetch) AND NOT p.dropped AND t.joined_at IS NOT NULL AND s.id IS NULL
      FROM mysql_cdc.mapping m
      JOIN mysql_cdc.mapping_progress p ON p.mapping_id = m.id
      LEFT JOIN mysql_cdc.history_track t ON t.mapping = m.id
      LEFT JOIN mysql_cdc.history_span s ON s.track = t.id AND s.ended_by IS NULL,
      LATERAL (SELECT p.syncs_asked > p.syncs_done, EXISTS (SELECT FROM mysql_cdc.sync_pending WHERE mapping_id = m.id))
        wanted (wants_scan, wants_refetch)
      WHERE m.source_id = $1 AND m.history IS NOT NULL
        AND (s.id IS NULL OR t.needs_baseline OR (s.layout, s.base_id) <> (t.layout, t.base_id)
             OR p.failure IS NOT NULL OR p.dropped OR wants_scan OR wants_refetch))";
  std::vector<Uncovered> mappings;
  for (const pg::Record& row :
       catalog::query(sql + (only ? " AND m.id = ANY ($2::integer[])" : "") + " ORDER BY m.id + 0", params)) {
    mappings.push_back({static_cast<MappingId>(row.integer(0)),
                        {row.text(1), row.text(2)},
                        row.boolean(3),
                        row.boolean(4),
                        row.integer(5),
                        row.boolean(6)});
  }
  return mappings;
}

bool has_all_rows(const Mapping& mapping) {
  // A rule skips the copy only of a table that the stream has seen created.
  return !mapping.is_explicit() ||
         !query("SELECT FROM mysql_cdc.mapping_progress WHERE mapping_id = $1 AND syncs_done > 0", {mapping.id})
              .empty();
}

void end_span(const HistoryTrack& track, SpanEnd cause, const HistoryPoint& until, std::optional<RecordId> last_id,
              bool in_transaction) {
  HistorySpan span = last_span(track.id).value_or(HistorySpan{});
  if (span.id == 0 || span.ended_by) {
    const bool has_left = span.ended_by == SpanEnd::kDrop || span.ended_by == SpanEnd::kRemoval;
    const bool is_news =
        cause == SpanEnd::kBinlog || cause == SpanEnd::kRemoval || (cause == SpanEnd::kDrop && !has_left);
    if (!is_news) return;
    span = {};
    span.track = track.id;
    span.layout = track.layout;
    span.from = until;
    span.first_id = last_id.value_or(0);
  }
  span.ended_by = cause;
  span.until = {until.position, until.at != 0 ? until.at : span.from.at};
  span.last_id = last_id;
  span.ends_in_transaction = in_transaction;
  store_span(span);
}

HistoryPoint stored_point(SourceId source) { return {load_checkpoint(source).position, last_committed_at(source)}; }

void release_track(MappingId mapping) {
  if (catalog_mismatch()) return;
  std::optional<HistoryTrack> track = track_of_mapping(mapping);
  if (!track) return;
  end_span(*track, SpanEnd::kRemoval, stored_point(find_source(track->source).value().id), std::nullopt);
  track->mapping = 0;
  store_track(*track);
}

void forget_dropped_tracks() {
  execute(R"(
      WITH dropped AS (SELECT ARRAY(SELECT objid::regclass FROM pg_event_trigger_dropped_objects()
                                    WHERE classid = 'pg_class'::regclass AND objsubid = 0) AS tables),
      tracks AS (DELETE FROM mysql_cdc.history_track
                 WHERE history = ANY ((TABLE dropped)::regclass[]) OR target = ANY ((TABLE dropped)::regclass[])
                 RETURNING id),
      layouts AS (DELETE FROM mysql_cdc.history_layout WHERE track = ANY (ARRAY(TABLE tracks)))
      DELETE FROM mysql_cdc.history_span WHERE track = ANY (ARRAY(TABLE tracks)))");
}

}  // namespace cdc::catalog
