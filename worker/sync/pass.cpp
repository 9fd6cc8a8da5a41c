// A cascade finds its rows in targets, so one that runs while such a target is being mended can spoil rows that the
// pass has mended already. The pass then repeats; damage.h says how often.
#include "worker/sync/pass.h"

#include <algorithm>

#include "worker/pg/process.h"
#include "worker/sync/damage.h"
#include "worker/sync/tally.h"

namespace cdc::sync {

values::Origin repair_origin(values::Cause cause, const binlog::Position& applied) {
  values::Origin origin;
  origin.cause = cause;
  origin.committed_at = pg::now();
  origin.binlog_file = applied.file;
  origin.binlog_offset = applied.offset;
  return origin;
}

values::Origin origin_of_pass(const dispatch::Flow& flow, const binlog::Position& applied) {
  return repair_origin(flow.pass.copied ? values::Cause::kResync : values::Cause::kCopy, applied);
}

void begin_pass(dispatch::Flows& flows, dispatch::Flow& flow) {
  flows.save();
  // They may be of a key that the table no longer has.
  if (flow.pass.restart) {
    catalog::clear_pending(flow.mapping.id);
    settle_damage(flow, 0);
    flow.newest_pending = 0;
  }
  flow.pass.started = flow.pass.asked;
  flow.pass.restart = false;
  // A cascade through a target that waits for its first copy has resynced the tables below already.
  if (!flow.pass.copied) flow.pass.cascaded_at = 0;
  repeat_pass(flows, flow, dispatch::Damage::kWrongKeys);
}

void repeat_pass(dispatch::Flows& flows, dispatch::Flow& flow, dispatch::Damage damage) {
  catalog::Pass& pass = flow.pass;
  ++flow.round;
  flow.seen.clear();
  catalog::clear_seen(flow.mapping.id);
  catalog::clear_replaced_keys(flow.mapping.id);
  pass.cursor.reset();
  pass.read_all = false;
  pass.cascaded = pass.differed = false;
  pass.rows_copied = 0;
  const bool can_sweep = !flow.table->key.empty() && flow.mapping.on_delete != catalog::OnDelete::kIgnore;
  pass.sweeps = can_sweep && flows.feed(flow).has_live_rows();
  // An empty target can only lack rows.
  pass.damage = can_sweep && !pass.sweeps ? std::min(damage, dispatch::Damage::kMissingRows) : damage;
  pass.damage_after = dispatch::Damage::kNone;
  flows.note_pass(flow);
}

void sweep(dispatch::Flows& flows, dispatch::Flow& flow, const binlog::Position& applied) {
  if (!flow.pass.sweeps) return;
  flows.save();
  apply::Feed& feed = flows.feed(flow);
  Tally tally;
  catalog::for_each_seen(flow.mapping.id, [&](std::string_view identity) { tally.add(identity, Tally::kInSource); });
  feed.scan([&](std::string_view identity) { tally.add(identity, Tally::kInTarget); });
  const values::Origin origin = origin_of_pass(flow, applied);
  tally.finish([&](std::string_view identity, const Tally::Counts& counts) {
    if (counts[Tally::kInSource] != 0) return;
    feed.remove_identity(identity, origin);
    flows.applier().relieve();
    flow.pass.differed = true;
  });
  catalog::clear_seen(flow.mapping.id);
}

void end_pass(dispatch::Flows& flows, dispatch::Flow& flow) {
  catalog::Pass& pass = flow.pass;
  // A round that has both met a cascade and mended rows is never the last. That is the whole rule for a table with no
  // key, whose counts are corrected by what cascades did to its target, and the safety net for a cycle. A target that
  // is right stays right, so a busy source does not keep this going.
  if (pass.cascaded && pass.differed) {
    pass.damage_after = std::max(pass.damage_after, dispatch::Damage::kLeftovers);
    damage_cycle(flows, *flow.table,
                 cycle_changes_keys(*flow.table) ? dispatch::Damage::kWrongKeys : dispatch::Damage::kLeftovers);
  }
  if (pass.damage_after != dispatch::Damage::kNone && !pass.queued())
    return repeat_pass(flows, flow, pass.damage_after);
  pass.cascaded = false;
  pass.done = pass.started;
  pass.copied = true;
  pass.cursor.reset();
  pass.read_all = pass.sweeps = false;
  flows.note_pass(flow);
}

}  // namespace cdc::sync
