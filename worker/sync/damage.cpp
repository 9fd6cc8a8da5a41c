// Damage is stored with the scan, in the transaction of the cascade that caused it. So it survives a restart, and DDL
// that breaks the cycle.
#include "worker/sync/damage.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/events.h"
#include "worker/sync/scan.h"

namespace cdc::sync {
namespace {

bool share_a_cycle(const dispatch::Table& a, const dispatch::Table& b) {
  return a.descends_from(b) && b.descends_from(a);
}

bool has_read_nothing(const ActiveMapping& active) {
  return active.scan.under_way() && !active.table->key.empty() && !active.scan.cursor && !active.scan.read_all;
}

Damage damage_of_scan(const ActiveMapping& active) {
  return active.scan.under_way() ? std::max(active.scan.damage, active.scan.damage_after) : Damage::kNone;
}

void add_damage(Context& context, ActiveMapping& active, Damage damage, const dispatch::Table& cause) {
  catalog::Scan& scan = active.scan;
  // A scan that has yet to begin assumes the worst damage anyway.
  if (scan.queued()) return;
  if (scan.under_way()) {
    if (damage <= scan.damage_after) return;
    scan.damage_after = damage;
    return context.repairs().note_scan(active);
  }
  // Begin the scan at once instead of queueing it. A queued scan would assume the worst damage, since it cannot be told
  // from a resync that a user has requested meanwhile.
  scan.started = ++scan.asked;
  repeat_scan(context, active, damage);
  catalog::log_event(active.mapping.source, active.mapping.target, catalog::EventKind::kResync, cascade_reason(cause));
}

}  // namespace

Damage damage_of(const ActiveMapping& active) {
  if (active.scan.queued()) return Damage::kWrongKeys;
  const Damage of_scan = damage_of_scan(active);
  if (active.refetches.empty() || active.refetches.damage.empty()) return of_scan;
  return std::max(of_scan, active.refetches.damage.rbegin()->first);
}

void refetch_unverified(Context& context, ActiveMapping& active, const values::Row& row) {
  context.repairs().refetch(active, row, std::max(damage_of(active), Damage::kLeftovers));
}

std::string cascade_reason(const dispatch::Table& syncing) {
  return "a cascade passed through " + schema::display(syncing.definition().name) +
         " while that table was being synced";
}

bool cycle_changes_keys(const dispatch::Table& table) {
  const auto changes_referenced_column = [&](const dispatch::Reference& reference) {
    if (!share_a_cycle(*reference.child, table)) return false;
    return std::ranges::any_of(reference.child->children, [&](const dispatch::Reference& next) {
      return share_a_cycle(*next.child, table) &&
             std::ranges::find_first_of(next.parent_columns, reference.child_columns) != next.parent_columns.end();
    });
  };
  return std::ranges::any_of(table.ancestors, [&](const dispatch::Table* parent) {
    return std::ranges::any_of(parent->children, changes_referenced_column);
  });
}

bool waits_for_cycle(const ActiveMapping& active) {
  if (active.table->lookup != &active || !has_read_nothing(active)) return false;
  const Damage own = damage_of(active);
  return std::ranges::any_of(active.table->ancestors, [&](const dispatch::Table* other) {
    // Wait only for a scan that is under way: a queued one may in turn be waiting for a table above the cycle.
    return other->lookup != nullptr && damage_of_scan(*other->lookup) > own && other->descends_from(*active.table);
  });
}

void absorb_damage(Context& context, ActiveMapping& active) {
  if (active.scan.damage_after == Damage::kNone || !has_read_nothing(active)) return;
  repeat_scan(context, active, damage_of_scan(active));
}

void spread_damage(Context& context, const dispatch::Table& table) {
  assert(table.lookup != nullptr);
  const Damage damage = damage_of(*table.lookup);
  if (damage <= Damage::kLeftovers) return;
  if (!table.descends_from(table)) return;
  if (damage == Damage::kWrongKeys) add_damage(context, *table.lookup, Damage::kMissingRows, table);
  damage_cycle(context, table, Damage::kLeftovers);
}

void damage_cycle(Context& context, const dispatch::Table& table, Damage damage) {
  if (!table.descends_from(table)) return;
  for (dispatch::Table* member : table.descendants) {
    if (member->lookup != nullptr && table.descends_from(*member)) add_damage(context, *member->lookup, damage, table);
  }
}

}  // namespace cdc::sync
