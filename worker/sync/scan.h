// The beginning and the end of one pass of sync over a mapping.
#pragma once

#include "worker/sync/context.h"

namespace cdc::sync {

// For the rows that a pass writes or finds gone.
// Of a write that has no event. Both refer to `applied`.
values::ChangeSource repair_origin(values::Cause cause, const binlog::Position& applied);
values::ChangeSource origin_of_scan(const ActiveMapping& active, const binlog::Position& applied);

// Serves every request made so far.
void begin_scan(Context& context, ActiveMapping& active);
// From the first row again, for the same requests. `damage` is the worst that the target may have.
void repeat_scan(Context& context, ActiveMapping& active, Damage damage);

// For a table with a key: sends the live rows that the pass never saw to on_delete.
void delete_missing(Context& context, ActiveMapping& active, const binlog::Position& applied);

// Ends the pass, or repeats it where a cascade may have spoilt rows that it had already mended.
void end_scan(Context& context, ActiveMapping& active);

}  // namespace cdc::sync
