// Begins, repeats and ends a scan, and runs its delete-missing phase. README.md has the states.
#include "worker/sync/scan.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/upkeep.h"
#include "worker/history/tracks.h"
#include "worker/pg/process.h"
#include "worker/pg/sorted_counter.h"
#include "worker/sync/damage.h"

namespace cdc::sync {
namespace {

// Under `ignore` the target does not tell which rows are live, so history learns that from the scan, which records each
// row that it reads. With no key it records only the rows that the target lacks.
void restart_history(Context& context, ActiveMapping& active) {
  if (active.mapping.history == 0 || active.mapping.on_delete != catalog::OnDelete::kIgnore) return;
  const bool has_rows = context.writer(active).has_live_rows();  // it also flushes
  if (has_rows && active.table->key.empty()) return history::require_baseline(active.mapping);
  history::restart_track(active.mapping);
}

}  // namespace

values::ChangeSource repair_change_source(values::Cause cause, const binlog::Position& applied) {
  values::ChangeSource change_source;
  change_source.cause = cause;
  change_source.committed_at = pg::now();
  change_source.binlog_file = applied.file;
  change_source.binlog_offset = applied.offset;
  return change_source;
}

values::ChangeSource scan_source(const ActiveMapping& active, const binlog::Position& applied) {
  return repair_change_source(active.scan.copied ? values::Cause::kResync : values::Cause::kCopy, applied);
}

void begin_scan(Context& context, ActiveMapping& active) {
  assert(active.scan.wanted() && !active.scan.under_way());
  context.state(active).paged_refetch.reset();
  context.state(active).uncompared.reset();
  context.repairs().save();
  // The scan reads their rows anyway, and they may be by a key that the table no longer has.
  dispatch::RepairQueue::discard_refetches(active);
  active.scan.started = active.scan.asked;
  active.scan.restart = false;
  // Forget cascades through a target that was waiting for its first copy: they have already requested a resync of the
  // tables below.
  if (!active.scan.copied) active.scan.cascaded_at = 0;
  repeat_scan(context, active, Damage::kWrongKeys);
}

void repeat_scan(Context& context, ActiveMapping& active, Damage damage) {
  catalog::Scan& scan = active.scan;
  ++context.state(active).round;
  context.state(active).unsaved_seen.clear();
  catalog::clear_seen(active.mapping.id);
  // The round claims each key again as it writes the row.
  catalog::clear_replaced_keys(active.mapping.id);
  restart_history(context, active);
  scan.cursor.reset();
  scan.read_all = false;
  scan.cascaded = scan.differed = false;
  scan.rows_copied = 0;
  const bool can_delete_missing = !active.table->key.empty() && active.mapping.on_delete != catalog::OnDelete::kIgnore;
  scan.deletes_missing = can_delete_missing && context.writer(active).has_live_rows();
  // An empty target can only lack rows.
  scan.damage = can_delete_missing && !scan.deletes_missing ? std::min(damage, Damage::kMissingRows) : damage;
  scan.damage_after = Damage::kNone;
  context.repairs().note_scan(active);
}

void delete_missing(Context& context, ActiveMapping& active, const binlog::Position& applied) {
  assert(active.scan.under_way() && active.scan.read_all);
  if (!active.scan.deletes_missing) return;
  context.repairs().save();
  context.save_seen();
  apply::TableWriter& writer = context.writer(active);
  struct Counts {
    std::uint64_t in_source = 0, in_target = 0;
  };
  pg::SortedCounter<Counts> counter;
  catalog::for_each_seen(active.mapping.id, [&](std::string_view identity) {
    counter.add({identity, {.in_source = 1}});
  });
  writer.scan([&](std::string_view identity) { counter.add({identity, {.in_target = 1}}); });
  const values::ChangeSource change_source = scan_source(active, applied);
  counter.drain([&](const auto& row) {
    if (row.counts.in_source != 0) return;
    writer.remove_identity(row.key, change_source);
    context.applier().flush_if_full();
    active.scan.differed = true;
  });
  catalog::clear_seen(active.mapping.id);
}

void end_scan(Context& context, ActiveMapping& active) {
  assert(active.scan.under_way());
  catalog::Scan& scan = active.scan;
  // A round that has both met a cascade and repaired rows is never the last. For a table with no key this is the only
  // rule, since its counts are corrected by what cascades did to its target, which may have been wrong. On a cycle it
  // covers what damage.h assumes away. A target that is right stays right, so a busy source does not keep this going.
  if (scan.cascaded && scan.differed) {
    scan.damage_after = std::max(scan.damage_after, Damage::kLeftovers);
    damage_cycle(context, *active.table, cycle_changes_keys(*active.table) ? Damage::kWrongKeys : Damage::kLeftovers);
  }
  if (scan.damage_after != Damage::kNone && !scan.queued()) return repeat_scan(context, active, scan.damage_after);
  // After a resync too, since a mapping that had failed has missed its upkeep.
  scan.copied ? catalog::request_upkeep(active.mapping.id) : catalog::note_first_copy_ended(active.mapping.id);
  scan.cascaded = false;
  scan.done = scan.started;
  scan.copied = true;
  scan.cursor.reset();
  scan.read_all = scan.deletes_missing = false;
  context.repairs().note_scan(active);
}

}  // namespace cdc::sync
