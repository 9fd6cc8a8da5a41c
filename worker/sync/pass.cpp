// A cascade finds its rows in targets, so one that runs while such a target is being mended can leave wrong rows
// behind. Where those are in the same table, or on a cycle with it, only a pass that finds nothing to mend shows that
// all is well. A target that is right stays right under cascades, so a busy parent does not keep the passes going.
#include "worker/sync/pass.h"

#include <utility>

#include "worker/pg/process.h"
#include "worker/sync/tally.h"

namespace cdc::sync {

apply::Origin repair_origin(apply::Cause cause, const binlog::Position& applied) {
  apply::Origin origin;
  origin.cause = cause;
  origin.committed_at = pg::now();
  origin.binlog_file = applied.file;
  origin.binlog_offset = applied.offset;
  return origin;
}

apply::Origin origin_of_pass(const Flow& flow, const binlog::Position& applied) {
  return repair_origin(flow.pass.copied ? apply::Cause::kResync : apply::Cause::kCopy, applied);
}

void begin_pass(Flows& flows, Flow& flow) {
  flows.save();
  // They may be of a key that the table no longer has.
  if (flow.pass.restart) {
    catalog::clear_pending(flow.mapping.id);
    flow.newest_pending = 0;
  }
  flow.pass.started = flow.pass.asked;
  flow.pass.restart = false;
  repeat_pass(flows, flow);
  // A cascade can delete a row that the target lacks before the pass misses it, and leave that row's children here. So
  // a first round that meets a cascade proves nothing. A recheck counts as a second round, or the tables of a cycle
  // would resync each other for ever.
  const bool is_recheck = std::exchange(flow.is_recheck, false);
  flow.pass.differed = flow.table->descends_from(*flow.table) && !is_recheck;
}

void repeat_pass(Flows& flows, Flow& flow) {
  catalog::Pass& pass = flow.pass;
  flow.seen.clear();
  catalog::clear_seen(flow.mapping.id);
  catalog::clear_replaced_keys(flow.mapping.id);
  pass.cursor.reset();
  pass.read_all = false;
  pass.differed = false;
  pass.rows_copied = 0;
  pass.sweeps = !flow.table->key.empty() && flow.mapping.on_delete != catalog::OnDelete::kIgnore &&
                flows.feed(flow).has_live_rows();
  flows.note_pass(flow);
}

void sweep(Flows& flows, Flow& flow, const binlog::Position& applied) {
  if (!flow.pass.sweeps) return;
  flows.save();
  apply::Feed& feed = flows.feed(flow);
  Tally tally;
  catalog::for_each_seen(flow.mapping.id, [&](std::string_view identity) { tally.add(identity, Tally::kInSource); });
  feed.scan([&](std::string_view identity) { tally.add(identity, Tally::kInTarget); });
  const apply::Origin origin = origin_of_pass(flow, applied);
  tally.finish([&](std::string_view identity, const Tally::Counts& counts) {
    if (counts[Tally::kInSource] != 0) return;
    feed.remove_identity(identity, origin);
    flows.applier().relieve();
    flow.pass.differed = true;
  });
  catalog::clear_seen(flow.mapping.id);
}

void end_pass(Flows& flows, Flow& flow) {
  catalog::Pass& pass = flow.pass;
  const bool is_doubtful = pass.cascaded && pass.differed;
  pass.cascaded = false;
  if (is_doubtful) {
    for (Table* other : flow.table->descendants) {
      if (other == flow.table || !flow.table->descends_from(*other) || other->lookup == nullptr) continue;
      if (other->lookup->pass.queued()) continue;
      flows.request_resync_after_cascade(*other->lookup, *flow.table);
      other->lookup->is_recheck = true;
    }
    return repeat_pass(flows, flow);
  }
  pass.done = pass.started;
  pass.copied = true;
  pass.cursor.reset();
  pass.read_all = pass.sweeps = false;
  flows.note_pass(flow);
}

}  // namespace cdc::sync
