// Keeps a mapping's track and layouts up to date. A record can be read only with its layout, so note_layout() must run
// before the first record in new columns is written. The caller holds the source's lock.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/history_tracks.h"

namespace cdc::history {

// From each source column's name after an ALTER to its name before. A column that was added is not in it.
using ColumnOrigins = std::map<std::string, std::string>;

// Returns the mapping's track, which it creates if need be, with a layout for the columns that the mapping writes now.
// `key` names the target's columns. Nothing if the history table lacks the recovery columns.
std::optional<catalog::HistoryTrack> note_layout(const catalog::Mapping& mapping, const std::vector<std::string>& key);

// After the target has followed an ALTER. It also keeps the track of a history that is turned off. `live_rows` is the
// SQL condition for the rows that got the initial value of an added column; unset if a resync must bring that.
void note_altered_layout(const catalog::Mapping& mapping, const std::vector<std::string>& key,
                         const ColumnOrigins& origins, const std::optional<std::string>& live_rows);

// The records that follow tell all of the table's rows, so the earlier ones no longer count for the present.
void restart_track(const catalog::Mapping& mapping);
// The target has changed, or will, in ways that the records do not tell.
void require_baseline(catalog::MappingId mapping);
inline void require_baseline(const catalog::Mapping& mapping) { require_baseline(mapping.id); }

// Whether a copy or resync has recorded a row, in the track's present layout, since the span ended.
bool has_repairs_after(const catalog::HistoryTrack& track, const catalog::HistorySpan& span);

catalog::RecordId last_record(Oid history);  // 0 if it is empty
// Call it after deleting records on purpose. Otherwise as_of refuses a table that has lost its oldest one.
void note_oldest_record(Oid history);
bool has_lost_records(const catalog::HistoryTrack& track);

}  // namespace cdc::history
