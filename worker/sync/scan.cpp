// A cascade finds its rows in targets, so one that runs while such a target is being mended can spoil rows that the
// pass has mended already. The pass then repeats; damage.h says how often.
#include "worker/sync/scan.h"

#include <algorithm>

#include "worker/pg/process.h"
#include "worker/sync/damage.h"
#include "worker/sync/tally.h"

namespace cdc::sync {

values::ChangeSource repair_origin(values::Cause cause, const binlog::Position& applied) {
  values::ChangeSource origin;
  origin.cause = cause;
  origin.committed_at = pg::now();
  origin.binlog_file = applied.file;
  origin.binlog_offset = applied.offset;
  return origin;
}

values::ChangeSource origin_of_scan(const dispatch::Flow& flow, const binlog::Position& applied) {
  return repair_origin(flow.scan.copied ? values::Cause::kResync : values::Cause::kCopy, applied);
}

void begin_scan(dispatch::Flows& flows, dispatch::Flow& flow) {
  flows.save();
  // They may be of a key that the table no longer has.
  if (flow.scan.restart) {
    catalog::clear_pending(flow.mapping.id);
    settle_damage(flow, 0);
    flow.newest_pending = 0;
  }
  flow.scan.started = flow.scan.asked;
  flow.scan.restart = false;
  // A cascade through a target that waits for its first copy has resynced the tables below already.
  if (!flow.scan.copied) flow.scan.cascaded_at = 0;
  repeat_scan(flows, flow, dispatch::Damage::kWrongKeys);
}

void repeat_scan(dispatch::Flows& flows, dispatch::Flow& flow, dispatch::Damage damage) {
  catalog::Scan& scan = flow.scan;
  ++flow.round;
  flow.seen.clear();
  catalog::clear_seen(flow.mapping.id);
  catalog::clear_replaced_keys(flow.mapping.id);
  scan.cursor.reset();
  scan.read_all = false;
  scan.cascaded = scan.differed = false;
  scan.rows_copied = 0;
  const bool can_delete_missing = !flow.table->key.empty() && flow.mapping.on_delete != catalog::OnDelete::kIgnore;
  scan.deletes_missing = can_delete_missing && flows.writer(flow).has_live_rows();
  // An empty target can only lack rows.
  scan.damage = can_delete_missing && !scan.deletes_missing ? std::min(damage, dispatch::Damage::kMissingRows) : damage;
  scan.damage_after = dispatch::Damage::kNone;
  flows.note_scan(flow);
}

void delete_missing(dispatch::Flows& flows, dispatch::Flow& flow, const binlog::Position& applied) {
  if (!flow.scan.deletes_missing) return;
  flows.save();
  apply::TableWriter& writer = flows.writer(flow);
  Tally tally;
  catalog::for_each_seen(flow.mapping.id, [&](std::string_view identity) { tally.add(identity, Tally::kInSource); });
  writer.scan([&](std::string_view identity) { tally.add(identity, Tally::kInTarget); });
  const values::ChangeSource origin = origin_of_scan(flow, applied);
  tally.finish([&](std::string_view identity, const Tally::Counts& counts) {
    if (counts[Tally::kInSource] != 0) return;
    writer.remove_identity(identity, origin);
    flows.applier().flush_if_full();
    flow.scan.differed = true;
  });
  catalog::clear_seen(flow.mapping.id);
}

void end_scan(dispatch::Flows& flows, dispatch::Flow& flow) {
  catalog::Scan& scan = flow.scan;
  // A round that has both met a cascade and mended rows is never the last. That is the whole rule for a table with no
  // key, whose counts are corrected by what cascades did to its target, and the safety net for a cycle. A target that
  // is right stays right, so a busy source does not keep this going.
  if (scan.cascaded && scan.differed) {
    scan.damage_after = std::max(scan.damage_after, dispatch::Damage::kLeftovers);
    damage_cycle(flows, *flow.table,
                 cycle_changes_keys(*flow.table) ? dispatch::Damage::kWrongKeys : dispatch::Damage::kLeftovers);
  }
  if (scan.damage_after != dispatch::Damage::kNone && !scan.queued())
    return repeat_scan(flows, flow, scan.damage_after);
  scan.cascaded = false;
  scan.done = scan.started;
  scan.copied = true;
  scan.cursor.reset();
  scan.read_all = scan.deletes_missing = false;
  flows.note_scan(flow);
}

}  // namespace cdc::sync
