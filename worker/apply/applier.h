// Applies the changes of one source to its targets. The Applier owns a TableWriter for each mapping, and the memory in
// which their changes wait. Changes may wait in a batch until flush(), but the result is always that of applying them
// in order. Its cost is that of the writers in use, however many exist.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "worker/apply/table_writer.h"
#include "worker/catalog/mappings.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/values/row.h"

namespace cdc::store {
struct TargetInfo;
}

namespace cdc::apply {

// An error that one mapping's target caused. Its context names the table, and the key and position where known.
struct TargetError : pg::Error {
  TargetError(pg::Error error, catalog::MappingId id) : pg::Error(std::move(error)), mapping(id) {}
  catalog::MappingId mapping;
};

class Applier {
 public:
  // Called, perhaps only at a flush, when a change cannot be applied without refetching the row from the source: a
  // partial image for a row that the target lacks, or for a query. `row` is a source row with the (new) key, if there
  // is one. It must not call the Applier.
  using Incomplete = std::function<void(catalog::MappingId mapping, const values::Row& row)>;

  Applier(catalog::Source source, Incomplete incomplete);
  ~Applier();  // touches no database: call end_transaction() or roll back first

  // Cheap, and needs no transaction: the target is locked and opened at its first change in each transaction.
  // Both arguments must outlive the Applier.
  TableWriter& add_writer(const catalog::Mapping& mapping, const schema::Table& table);

  // The watcher gets each row, perhaps a partial one, that is queued to be written to a shadow key table.
  using ShadowWatcher = std::function<void(const store::TargetInfo& target, const values::Row& row)>;
  void watch_shadow_tables(ShadowWatcher watcher) { shadow_watcher_ = std::move(watcher); }

  // Rows given to a TableWriter must be allocated here, where they stay for as long as a batch needs them.
  MemoryContext memory() const { return memory_.get(); }
  // Call between rows, when no Row in memory() is in use: if the batches have grown large, flushes and frees them.
  void flush_if_full();
  void flush();
  // Flushes, stores the counts and frees memory(). Call it before the commit, and before any DDL on a target; more
  // changes may follow in the same transaction.
  void end_transaction();

 private:
  friend class Batch;

  // A copy in memory(), shared by the changes of one event. A commit time of 0 becomes the present.
  const values::ChangeSource* keep(const values::ChangeSource& change_source, bool for_history);
  void store_counts();
  void free_memory();

  catalog::Source source_;
  Incomplete incomplete_;
  ShadowWatcher shadow_watcher_;
  pg::Memory memory_{"mysql_cdc batches", pg::Memory::Use::kQueue};
  std::vector<std::unique_ptr<TableWriter>> writers_;

  std::int64_t step_ = 0;                           // the latest store::Change::step
  std::size_t changes_ = 0;                         // added since free_memory()
  std::vector<Batch*> locked_;                      // those that have locked their target in this transaction
  std::vector<Batch*> waiting_;                     // those that may have changes, in the order of their first
  Batch* last_ = nullptr;                           // the one that got the latest change
  std::unordered_map<Oid, Batch*> last_of_target_;  // the same by target, for routes whose order is observable
  values::ChangeSource* last_kept_ = nullptr;       // the latest result of keep()
  TimestampTz last_given_time_ = 0;                 // its commit time as it was given, so perhaps 0
};

}  // namespace cdc::apply
