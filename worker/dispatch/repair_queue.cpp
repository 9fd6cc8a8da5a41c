// Keeps requests for resyncs and refetches in memory. Only save() stores them, and it must run before the commit.
#include "worker/dispatch/repair_queue.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/records.h"
#include "worker/pg/transaction.h"

namespace cdc::dispatch {
namespace {

constexpr std::size_t kKeysPerStoredBatch = 1000;
// Past this many refetches in one transaction, a scan of the table is cheaper than reading the rows by key.
constexpr std::size_t kMostUnsavedKeys = 200000;

void save_refetches(catalog::MappingId id, RefetchBacklog& refetches) {
  for (const auto& [columns, keys] : std::exchange(refetches.unsaved, {})) {
    std::string batch;
    for (std::size_t i = 1; i <= keys.size(); ++i) {
      pg::append_record(batch, keys[i - 1]);
      if (i % kKeysPerStoredBatch != 0 && i != keys.size()) continue;
      refetches.newest_id = catalog::add_refetch(id, columns, std::exchange(batch, {}));
    }
  }
  for (auto& [damage, newest_id] : refetches.damage) newest_id = std::min(newest_id, refetches.newest_id);
}

// The stored batches with ids below `oldest_id` are gone; 0 means all of them.
void forget_batches_before(RefetchBacklog& refetches, std::int64_t oldest_id) {
  std::erase_if(refetches.damage, [&](const auto& each) {
    return each.second != RefetchBacklog::kUnsaved && (oldest_id == 0 || each.second < oldest_id);
  });
  if (oldest_id == 0) refetches.newest_id = 0;
}

}  // namespace

void RepairQueue::note_change(ActiveMapping& active) {
  if (!std::exchange(entries_[&active].is_unsaved, true)) unsaved_.push_back(&active);
  if (listener_ && active.needs_sync()) listener_(active);
}

std::uint64_t RepairQueue::request_order(const ActiveMapping& active) const {
  const auto entry = entries_.find(&active);
  return entry == entries_.end() ? 0 : entry->second.request_order;
}

void RepairQueue::note_scan(ActiveMapping& active) {
  entries_[&active].scan_changed = true;
  note_change(active);
}

bool RepairQueue::request_resync(ActiveMapping& active, const std::string& reason) {
  if (active.scan.queued()) return false;
  Entry& entry = entries_[&active];
  if (!active.scan.wanted()) entry.request_order = ++requests_;
  active.scan.asked = active.scan.started + 1;
  entry.resync_reason = reason;
  note_change(active);
  return true;
}

bool RepairQueue::request_resync_from(Table& table, const binlog::Position& position, const std::string& reason) {
  bool is_new = false;
  const auto request = [&](Table& each) {
    if (each.is_newer_than(position)) return;
    for (ActiveMapping* active : each.mappings) is_new = request_resync(*active, reason) || is_new;
  };
  request(table);
  for (Table* descendant : table.descendants) request(*descendant);
  return is_new;
}

void RepairQueue::refetch(ActiveMapping& active, const values::Row& row, Damage damage) {
  add_refetch(active, pack_values(*active.table, row, active.table->key), {}, damage);
}

void RepairQueue::refetch(ActiveMapping& active, const std::optional<std::string>& packed_key, Damage damage) {
  add_refetch(active, packed_key, {}, damage);
}

void RepairQueue::refetch(ActiveMapping& active, const values::Row& row, std::span<const std::size_t> columns,
                          Damage damage) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) names.push_back(active.table->definition().columns[column].name);
  add_refetch(active, pack_values(*active.table, row, columns), names, damage);
}

void RepairQueue::add_refetch(ActiveMapping& active, std::optional<std::string> packed,
                              const std::vector<std::string>& columns, Damage damage) {
  // A scan that has not begun will read every row anyway.
  if (active.scan.wanted() && !active.scan.under_way()) return;
  if (!packed) {
    request_resync(active,
                   "a change did not tell all values of a row that has no key by which to read it, or met a row "
                   "that may belong to an equal key");
    return;
  }
  std::vector<std::string>& keys = active.refetches.unsaved[columns];
  keys.push_back(std::move(*packed));
  active.refetches.damage[damage] = RefetchBacklog::kUnsaved;
  if (keys.size() > kMostUnsavedKeys) {
    active.refetches.unsaved.clear();
    request_resync(active, "changes to very many rows did not tell all their values");
  }
  note_change(active);
}

void RepairQueue::save() {
  assert(pg::in_transaction());
  for (ActiveMapping* active : std::exchange(unsaved_, {})) {
    Entry& entry = entries_[active];
    entry.is_unsaved = false;
    // request_sync asks for the scan after the stored syncs_started, so that must be up to date first.
    if (std::exchange(entry.scan_changed, false)) catalog::store_scan(active->mapping.id, active->scan);
    if (entry.resync_reason) {
      catalog::request_sync(active->mapping, *entry.resync_reason, catalog::Urgency::kAfterScan);
      entry.resync_reason.reset();
    }
    save_refetches(active->mapping.id, active->refetches);
  }
}

std::int64_t RepairQueue::complete_refetches(ActiveMapping& active, const catalog::Refetch& taken,
                                             std::size_t keys_done) {
  assert(keys_done <= taken.keys.size());
  const std::int64_t oldest_id = catalog::settle_refetch(active.mapping.id, taken, keys_done);
  forget_batches_before(active.refetches, oldest_id);
  return oldest_id;
}

void RepairQueue::discard_refetches(ActiveMapping& active) {
  catalog::clear_refetches(active.mapping.id);
  forget_batches_before(active.refetches, 0);
}

}  // namespace cdc::dispatch
