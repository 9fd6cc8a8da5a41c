// What the parts of sync share: the way to the targets, the queue of repairs, and each mapping's CopyState.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "worker/dispatch/dispatcher.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/sync/copy_state.h"

namespace cdc::sync {

using dispatch::ActiveMapping;
using dispatch::Damage;

class Context {
 public:
  Context(dispatch::RepairQueue& repairs, dispatch::Dispatcher& dispatcher)
      : repairs_(repairs), dispatcher_(dispatcher) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  dispatch::RepairQueue& repairs() { return repairs_; }
  dispatch::Dispatcher& dispatcher() { return dispatcher_; }
  apply::Applier& applier() { return dispatcher_.applier(); }
  apply::TableWriter& writer(ActiveMapping& active) { return dispatcher_.writer(active); }

  CopyState& state(const ActiveMapping& active) { return states_[&active]; }
  const CopyState& state(const ActiveMapping& active) const { return states_[&active]; }

  // Exempts the row with this identity (TableWriter::identify) from the delete-missing phase of the present scan. The
  // identities are stored in the catalog table sync_seen. Both functions need a transaction.
  void mark_seen(ActiveMapping& active, std::string_view identity);
  void save_seen();

 private:
  dispatch::RepairQueue& repairs_;
  dispatch::Dispatcher& dispatcher_;
  mutable std::unordered_map<const ActiveMapping*, CopyState> states_;  // each is made at its first use
  std::vector<ActiveMapping*> with_unsaved_seen_;                       // may list a mapping twice
};

}  // namespace cdc::sync
