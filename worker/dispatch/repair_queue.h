// Collects what the binlog alone cannot put right: requests to resync a whole target, and rows to refetch from the
// source. sync::Scheduler carries them out.
//
// A request only changes memory, so it is safe at any time, even from within a flush of the Applier. save() must run
// before each commit: the requests then commit together with the position of the changes that caused them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "worker/dispatch/table_registry.h"

namespace cdc::dispatch {

class RepairQueue {
 public:
  RepairQueue() = default;
  RepairQueue(const RepairQueue&) = delete;
  RepairQueue& operator=(const RepairQueue&) = delete;

  // The listener is called after each request or change of a scan that leaves a mapping in need of sync.
  using Listener = std::function<void(ActiveMapping&)>;
  void set_listener(Listener listener) { listener_ = std::move(listener); }

  // Queues a scan, to begin after any that is under way. False if one was queued already. `reason` is for the event
  // log.
  bool request_resync(ActiveMapping& active, const std::string& reason);
  // The same for the mappings of a table and of its descendants, because of an event that ends at `position`. Tables
  // whose definitions are newer than that event are left out. True if any request is new.
  bool request_resync_from(Table& table, const binlog::Position& position, const std::string& reason);
  // Orders the mappings that want a scan by when they began to. It is 0 for one that did so when it was loaded.
  std::uint64_t request_order(const ActiveMapping& active) const;

  // Queues a refetch of the row with that key: it is read from the source, and removed from the target if the source
  // lacks it. `damage` is the worst that may be wrong with it until then. Without a usable key, this requests a resync.
  void refetch(ActiveMapping& active, const values::Row& row, Damage damage = Damage::kLeftovers);
  void refetch(ActiveMapping& active, const std::optional<std::string>& packed_key, Damage damage);  // of pack_values
  // The same for all source rows that equal `row` in the columns of a foreign key. No row is removed.
  void refetch(ActiveMapping& active, const values::Row& row, std::span<const std::size_t> columns, Damage damage);

  // Has save() store ActiveMapping::scan.
  void note_scan(ActiveMapping& active);

  // The mappings with a request, or a change of their scan, that save() has yet to store.
  std::span<ActiveMapping* const> unsaved() const { return unsaved_; }

  // The rest needs a transaction.
  void save();
  // The first `keys_done` keys of `taken` have been refetched. Returns the id of the oldest batch that is left, or 0.
  static std::int64_t complete_refetches(ActiveMapping& active, const catalog::Refetch& taken, std::size_t keys_done);
  // Drops the stored refetches, where a scan is going to read every row.
  static void discard_refetches(ActiveMapping& active);

 private:
  struct Entry {
    std::uint64_t request_order = 0;
    bool is_unsaved = false;  // whether it is in unsaved_
    bool scan_changed = false;
    std::optional<std::string> resync_reason;  // of a request that is not stored yet
  };

  void note_change(ActiveMapping& active);
  void add_refetch(ActiveMapping& active, std::optional<std::string> packed, const std::vector<std::string>& columns,
                   Damage damage);

  std::unordered_map<const ActiveMapping*, Entry> entries_;
  std::vector<ActiveMapping*> unsaved_;
  std::uint64_t requests_ = 0;
  Listener listener_;
};

}  // namespace cdc::dispatch
