// Opens and ends history's spans, and notes the schema changes between them. The caller holds the source's lock.
#include "worker/setup/history_spans.h"

#include "worker/catalog/connection_options.h"
#include "worker/catalog/tracked.h"
#include "worker/history/baseline.h"
#include "worker/history/history.h"
#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/setup/columns.h"
#include "worker/setup/history.h"
#include "worker/setup/marks.h"
#include "worker/source/server.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/xact.h>
}

namespace cdc::setup {
namespace {

using catalog::HistoryPoint;
using catalog::HistoryTrack;
using catalog::Mapping;

struct StoredMoment {
  catalog::SourceId source = 0;
  TimestampTz statement_start = 0;
  HistoryPoint point;
  bool whole_seconds = false;
};

// The stored position, with the source's present time if nothing waits in its binlog. One call can turn history on for
// thousands of targets, so the answer is kept until the statement ends.
const StoredMoment& stored_moment(catalog::SourceId id) {
  static auto& last = *new StoredMoment;
  const HistoryPoint stored = catalog::stored_point(id);
  const TimestampTz statement_start = GetCurrentStatementStartTimestamp();
  if (last.source == id && last.statement_start == statement_start && last.point.position == stored.position) {
    return last;
  }
  StoredMoment moment{id, statement_start, stored};
  try {
    source::Connection connection(catalog::connection_options(catalog::find_source(id).value()), pg::check_interrupts);
    const SourceTime time = read_source_time(connection);
    if (stored.position == time.binlog_end) moment.point.at = std::max(stored.at, time.now);
    moment.whole_seconds = logs_whole_seconds(source::describe(connection).dialect);
  } catch (const source::Error&) {
    // The time of the last applied transaction is true as well, if less exact.
  }
  return last = moment;
}

}  // namespace

SourceTime read_source_time(source::Connection& connection) {
  const auto now = source::to_number(connection.query_value("SELECT CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)"));
  return {pg::from_unix(static_cast<std::int64_t>(now)), source::binlog_end(connection)};
}

bool logs_whole_seconds(const schema::Dialect& server) {
  return server.flavor == schema::Flavor::kMariaDb || server.version < 80001;
}

HistoryTrack ensure_track(const Mapping& mapping) {
  const pg::AsRole role(pg::current_role());  // for its search_path
  extend_history(mapping);
  const schema::Table table = catalog::find_tracked(mapping.source, mapping.table).value().table;
  HistoryTrack track = history::note_layout(mapping, target_key(mapping, target_columns_of(mapping, table))).value();
  if (track.joined_at == 0) ensure_key_index(mapping, table);
  return track;
}

void note_joining(HistoryTrack& track, const HistoryPoint& point) {
  if (track.joined_at != 0) return;
  track.joined_at = point.at;
  track.joined_position = point.position;
  catalog::store_track(track);
}

void note_alteration(const Mapping& mapping, const schema::Table& table, const TargetColumns& columns,
                     const history::ColumnOrigins& origins, bool knows_added_values) {
  if (mapping.history != InvalidOid) ensure_key_index(mapping, table);
  history::note_altered_layout(mapping, target_key(mapping, columns), origins,
                               knows_added_values ? std::optional(live_rows_sql(mapping)) : std::nullopt);
}

void note_new_settings(Mapping mapping) {
  const std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping.id);
  if (!track || !mapping.is_active()) return;
  mapping.history = track->history;
  if (history::has_recovery_columns(mapping.history)) ensure_track(mapping);
}

void note_resync(const Mapping& mapping, HistoryTrack& track, const catalog::HistorySpan& ended,
                 const binlog::Position& applied) {
  // Under `ignore` the scan has recorded every row.
  if (track.needs_baseline || mapping.on_delete == catalog::OnDelete::kIgnore || !catalog::has_all_rows(mapping))
    return;
  if (history::has_lost_records(track)) return;  // as_of refuses such a table anyway
  // Each of a route's many shards would read the whole history that they share.
  if (track.is_shard && !history::has_repairs_after(track, ended)) return;
  history::forget_lost_rows(mapping, track, live_rows_sql(mapping), applied);
}

void open_span(const Mapping& mapping, HistoryTrack& track, const HistoryPoint& from, bool whole_seconds) {
  if (!catalog::has_all_rows(mapping)) return;
  if (track.needs_baseline) {
    // Nothing in the target tells the rows that `ignore` has kept from the live ones.
    if (mapping.on_delete == catalog::OnDelete::kIgnore) return;
    history::write_baseline(mapping, track, live_rows_sql(mapping), from.position);
  }
  catalog::HistorySpan span;
  span.track = track.id;
  span.layout = track.layout;
  span.base_id = track.base_id;
  span.first_id = history::last_record(track.history);
  span.from = from;
  span.whole_seconds = whole_seconds;
  catalog::store_span(span);
}

void start_recording(const Mapping& mapping) {
  history::require_baseline(mapping);
  // Wherever this returns early, the worker opens the span once it can.
  if (!mapping.is_active() || !may_extend_history(mapping)) return;
  HistoryTrack track = ensure_track(mapping);
  if (history::has_lost_records(track)) {
    for (HistoryTrack& each : catalog::tracks_of_history(track.history)) {
      if (const auto span = catalog::last_span(each.id)) catalog::delete_spans(each.id, span->id);
      each.base_id = 0;
      each.needs_baseline = true;
      catalog::store_track(each);
    }
    history::note_oldest_record(track.history);
    track = catalog::track_of_mapping(mapping.id).value();
  }
  if (track.needs_baseline && mapping.on_delete == catalog::OnDelete::kIgnore) {
    return catalog::request_sync(mapping, "history needs the rows that are live", catalog::Urgency::kRestart);
  }
  const std::vector<catalog::Uncovered> state = catalog::uncovered_mappings(mapping.source, {{mapping.id}});
  if (state.at(0).wants_scan || state.at(0).wants_refetch) return;
  const StoredMoment& moment = stored_moment(mapping.source);
  if (moment.point.at == 0) return;
  note_joining(track, moment.point);
  open_span(mapping, track, moment.point, moment.whole_seconds);
}

void stop_recording(const Mapping& mapping) {
  const std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping.id);
  const auto span = track ? catalog::last_span(track->id) : std::nullopt;
  if (!span || span->ended_by) return;
  catalog::end_span(*track, catalog::SpanEnd::kOff, stored_moment(mapping.source).point,
                    history::last_record(track->history));
}

void end_all_spans(const catalog::Source& source) {
  const HistoryPoint until = catalog::stored_point(source.id);
  for (const HistoryTrack& track : catalog::tracks_of_source(source.name)) {
    if (track.mapping == 0) continue;
    catalog::end_span(track, catalog::SpanEnd::kBinlog, until, history::last_record(track.history));
  }
}

}  // namespace cdc::setup
