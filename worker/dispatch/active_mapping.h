// The worker's in-memory state of one mapping that takes changes: one that has a target and has neither failed nor
// lost its source table. The TableRegistry owns it.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"
#include "worker/catalog/sync_state.h"
#include "worker/values/row.h"

namespace cdc::apply {
class TableWriter;
}

namespace cdc::dispatch {

using catalog::Damage;

struct ActiveMapping;
struct Table;

// Sees each change to a mapping just before its table writer does. The arguments are those of Dispatcher::dispatch.
class ChangeObserver {
 public:
  virtual void before_change(ActiveMapping& active, const values::Row* before, const values::Row* after,
                             const values::ChangeSource& change_source, const binlog::Position& position) = 0;

 protected:
  ~ChangeObserver() = default;
};

// The rows of a mapping that wait to be refetched from the source. Their keys are stored in the catalog table
// sync_pending, in batches with ascending ids. Only the RepairQueue changes this.
struct RefetchBacklog {
  static constexpr std::int64_t kUnsaved = std::numeric_limits<std::int64_t>::max();

  std::int64_t newest_id = 0;  // of the stored batches; 0 if there is none
  // Packed values that are not stored yet, by the names of their columns. No names stands for the table's key.
  std::map<std::vector<std::string>, std::vector<std::string>> unsaved;
  // For each kind of damage, the id of the newest batch whose rows may have it, or kUnsaved.
  std::map<Damage, std::int64_t> damage;

  bool empty() const { return newest_id == 0 && unsaved.empty(); }
};

struct ActiveMapping {
  catalog::Mapping mapping;
  Table* table = nullptr;

  catalog::Scan scan;  // after changing it, call RepairQueue::note_scan
  RefetchBacklog refetches;

  ChangeObserver* observer = nullptr;  // set whenever needs_sync(), and null in the steady state

  // Whether the target may lack rows, or hold wrong ones.
  bool needs_sync() const { return scan.wanted() || !refetches.empty(); }

 private:
  friend class Dispatcher;
  apply::TableWriter* writer_ = nullptr;  // created at its first use, and gone with the Dispatcher
  std::uint64_t last_used_in_ = 0;        // the Dispatcher's number of that transaction
};

}  // namespace cdc::dispatch
