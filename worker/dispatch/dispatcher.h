// Hands each change of a source table to the table writers of its active mappings. Row events and cascades both enter
// here. The Dispatcher owns the Applier, and turns a change that the Applier cannot complete into a refetch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "worker/apply/applier.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/dispatch/table_registry.h"

namespace cdc::dispatch {

class Dispatcher {
 public:
  // Both must outlive it.
  Dispatcher(TableRegistry& registry, RepairQueue& repairs);
  ~Dispatcher();

  // `before` is null for an insert and `after` for a delete; the rows must be in applier().memory(). `position` is the
  // end of the source transaction.
  void dispatch(Table& table, const values::Row* before, const values::Row* after,
                const values::ChangeSource& change_source, const binlog::Position& position);

  apply::Applier& applier() { return applier_; }
  apply::TableWriter& writer(ActiveMapping& active);
  // How many writers this transaction has used. Each holds locks on its target until the commit.
  std::size_t writers_in_use() const { return writers_in_use_; }

  // Before a commit, and before DDL on a target. It may queue refetches, so call RepairQueue::save afterwards.
  void end_transaction();

 private:
  apply::Applier applier_;
  std::vector<ActiveMapping*> with_writer_;
  std::uint64_t transaction_ = 1;
  std::size_t writers_in_use_ = 0;
};

}  // namespace cdc::dispatch
