// Damage is stored with each pass at the moment of the cascade, so it outlives a restart, and DDL that breaks the
// cycle.
#include "worker/sync/damage.h"

#include <algorithm>

#include "worker/catalog/events.h"
#include "worker/sync/scan.h"

namespace cdc::sync {
namespace {

bool share_a_cycle(const dispatch::Table& a, const dispatch::Table& b) {
  return a.descends_from(b) && b.descends_from(a);
}

bool has_read_nothing(const dispatch::Flow& flow) {
  return flow.scan.under_way() && !flow.table->key.empty() && !flow.scan.cursor && !flow.scan.read_all;
}

dispatch::Damage damage_of_pass(const dispatch::Flow& flow) {
  return flow.scan.under_way() ? std::max(flow.scan.damage, flow.scan.damage_after) : dispatch::Damage::kNone;
}

void add_damage(dispatch::Flows& flows, dispatch::Flow& flow, dispatch::Damage damage, const dispatch::Table& cause) {
  catalog::Scan& scan = flow.scan;
  // A pass that has yet to begin assumes the worst.
  if (scan.queued()) return;
  if (scan.under_way()) {
    if (damage <= scan.damage_after) return;
    scan.damage_after = damage;
    return flows.note_scan(flow);
  }
  // It begins at once, since a queued pass could not be told from one that a user has asked for meanwhile.
  scan.started = ++scan.asked;
  repeat_scan(flows, flow, damage);
  catalog::log_event(flow.mapping.source, flow.mapping.target, catalog::EventKind::kResync,
                     dispatch::cascade_reason(cause));
}

}  // namespace

dispatch::Damage damage_of(const dispatch::Flow& flow) {
  if (flow.scan.queued()) return dispatch::Damage::kWrongKeys;
  const dispatch::Damage of_pass = damage_of_pass(flow);
  if (!flow.has_pending() || flow.pending_damage.empty()) return of_pass;
  return std::max(of_pass, flow.pending_damage.rbegin()->first);
}

void settle_damage(dispatch::Flow& flow, std::int64_t oldest_pending) {
  std::erase_if(flow.pending_damage, [&](const auto& each) {
    return each.second != dispatch::Flow::kUnsaved && (oldest_pending == 0 || each.second < oldest_pending);
  });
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

bool waits_for_cycle(const dispatch::Flow& flow) {
  if (flow.table->lookup != &flow || !has_read_nothing(flow)) return false;
  const dispatch::Damage own = damage_of(flow);
  return std::ranges::any_of(flow.table->ancestors, [&](const dispatch::Table* other) {
    // Only for a pass that is under way: one that is queued may in turn be waiting for a table above the cycle.
    return other->lookup != nullptr && damage_of_pass(*other->lookup) > own && other->descends_from(*flow.table);
  });
}

void absorb_damage(dispatch::Flows& flows, dispatch::Flow& flow) {
  if (flow.scan.damage_after == dispatch::Damage::kNone || !has_read_nothing(flow)) return;
  repeat_scan(flows, flow, damage_of_pass(flow));
}

void spread_damage(dispatch::Flows& flows, const dispatch::Table& table) {
  const dispatch::Damage damage = damage_of(*table.lookup);
  if (damage <= dispatch::Damage::kLeftovers) return;
  if (!table.descends_from(table)) return;
  if (damage == dispatch::Damage::kWrongKeys) add_damage(flows, *table.lookup, dispatch::Damage::kMissingRows, table);
  damage_cycle(flows, table, dispatch::Damage::kLeftovers);
}

void damage_cycle(dispatch::Flows& flows, const dispatch::Table& table, dispatch::Damage damage) {
  if (!table.descends_from(table)) return;
  for (dispatch::Table* member : table.descendants) {
    if (member->lookup != nullptr && table.descends_from(*member)) add_damage(flows, *member->lookup, damage, table);
  }
}

}  // namespace cdc::sync
