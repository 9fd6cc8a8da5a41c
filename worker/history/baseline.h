// Writes a baseline: the records after which a track tells exactly the live rows of its target.
#pragma once

#include <string>

#include "worker/catalog/history_tracks.h"

namespace cdc::history {

// Appends only what differs, so the first baseline is a +I for each row. It sorts in temporary files, and its memory is
// bounded. The caller holds the source's lock, and `live_rows` is the SQL condition for the mapping's live rows.
void write_baseline(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const std::string& live_rows,
                    const binlog::Position& applied);

// The same after a resync, for a track that needs no baseline otherwise. A resync records how the target differed from
// the source, so the records still have the rows that the target had lost, as by a user's TRUNCATE or a crash.
void forget_lost_rows(const catalog::Mapping& mapping, catalog::HistoryTrack& track, const std::string& live_rows,
                      const binlog::Position& applied);

}  // namespace cdc::history
