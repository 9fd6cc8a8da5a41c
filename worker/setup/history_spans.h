// Opens and ends the spans that a history covers, for the worker and for the calls that turn history on and off. The
// caller holds the source's lock. worker/history/README.md has the states.
#pragma once

#include <optional>

#include "worker/catalog/history_tracks.h"
#include "worker/history/tracks.h"
#include "worker/schema/dialect.h"
#include "worker/setup/columns.h"
#include "worker/source/connection.h"

namespace cdc::setup {

// The source's clock, and where its binlog ended just after that was read.
struct SourceTime {
  TimestampTz now = 0;
  binlog::Position binlog_end;
};
SourceTime read_source_time(source::Connection& connection);
bool logs_whole_seconds(const schema::Dialect& server);

// The mapping's track, with a layout for its present columns. It extends a history table of version 0.1.0 first, and
// raises if it may not.
catalog::HistoryTrack ensure_track(const catalog::Mapping& mapping);
void note_joining(catalog::HistoryTrack& track, const catalog::HistoryPoint& point);  // unless it has joined before

// After the target has followed an ALTER that gave it these columns. History may be off.
void note_alteration(const catalog::Mapping& mapping, const schema::Table& table, const TargetColumns& columns,
                     const history::ColumnOrigins& origins, bool knows_added_values);

// After a call has changed the target's types or columns in place. History may be off.
void note_new_settings(catalog::Mapping mapping);

// Once a resync has ended, and before its span is opened. It reads the track's records in full.
void note_resync(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const catalog::HistorySpan& ended,
                 const binlog::Position& applied);

// For a target that equals its source table at `from`: writes the baseline if one is needed, and opens a span. It does
// nothing where only a resync can tell the table's rows.
void open_span(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const catalog::HistoryPoint& from,
               bool whole_seconds);

// For alter_table and alter_database. `mapping.history` is set in both.
void start_recording(const catalog::Mapping& mapping);
void stop_recording(const catalog::Mapping& mapping);

// The stream does not go on from the stored position in the same binlog.
void end_all_spans(const catalog::Source& source);

}  // namespace cdc::setup
