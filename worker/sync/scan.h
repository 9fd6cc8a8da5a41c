// The beginning and the end of a scan: one read of all of a source table's rows for one mapping, as a first copy or a
// resync. The Scheduler reads the chunks in between. All that changes state here needs a transaction.
#pragma once

#include "worker/sync/context.h"

namespace cdc::sync {

// Describes a write that has no binlog event, for history and errors. The result points into `applied`.
values::ChangeSource repair_change_source(values::Cause cause, const binlog::Position& applied);
// The same for the rows that a scan or refetch writes or removes.
values::ChangeSource scan_source(const ActiveMapping& active, const binlog::Position& applied);

// The scan serves every request for a resync that has been made so far.
void begin_scan(Context& context, ActiveMapping& active);
// Begins another round of the same scan, from the first row. `damage` is the worst that the target may have.
void repeat_scan(Context& context, ActiveMapping& active, Damage damage);

// The delete-missing phase of a table with a key: applies on_delete to the target's live rows that neither this round
// nor the stream has seen in the source.
void delete_missing(Context& context, ActiveMapping& active, const binlog::Position& applied);

// Ends the scan, or repeats it if a cascade may have damaged rows that it had already repaired (see damage.h).
void end_scan(Context& context, ActiveMapping& active);

}  // namespace cdc::sync
