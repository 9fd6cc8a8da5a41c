// One mapping's target, open for writing as its owner. Every delete ends in apply_delete(), and every row that is
// written passes write().
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/history/history.h"
#include "worker/pg/role.h"
#include "worker/pg/transaction.h"
#include "worker/store/store.h"

namespace cdc::apply {

// What KeyClaims needs of a mapping whose target can take two keys of the source as one.
struct LossyKey {
  catalog::Mapping mapping;
  store::TargetInfo source_table;  // as in Binding
};

// How one mapping writes its target.
struct Destination {
  store::TargetInfo target;
  std::optional<store::TargetInfo> history;
  catalog::OnDelete on_delete = catalog::OnDelete::kHard;
  Oid writer = 0;
  // Sets of entries in which no two of the source's rows are equal, other than the key.
  std::vector<std::vector<std::size_t>> unique_in_source;
  std::optional<LossyKey> lossy_key;
  std::string last_statement;  // for History

  // Otherwise, only the order of the changes to one key can show.
  bool needs_order() const { return history || target.has_triggers || target.has_further_unique; }
};

// A row as some changes leave it.
struct RowState {
  explicit RowState(const store::Stored* stored);
  bool is_live() const { return exists && !marked; }
  void set(const values::Row& values);

  bool exists = false;
  bool marked = false;
  bool changed = false;
  bool removed = false;  // at some point, so that a row that exists now is a new one
  values::Row row;
  TimestampTz deleted_at = 0;
};

// After an error it is not closed: the transaction's abort frees all that it holds.
class OpenTarget {
 public:
  OpenTarget(Destination& destination, const store::Change*& current_change);
  void close();

  const Destination& destination() const { return destination_; }
  const store::TargetInfo& target() const { return destination_.target; }
  store::Store& store() { return *store_; }

  // Begins the work on a change, and frees what the one before allocated. Null while no single change is to blame.
  void begin_change(const store::Change* change);
  std::size_t memory_in_use() const { return scratch_.size(); }

  void apply_delete(RowState& state, const values::ChangeSource& change_source) const;

  enum class Written { kNothing, kRow, kConcurrentUpdate };  // kConcurrentUpdate: as when Store::update returns false
  enum class IfEqual { kSkip, kWrite };
  // Makes the store's current row, `stored`, or with null a new row, what `state` says.
  Written write(const store::Stored* stored, const RowState& state, IfEqual if_equal);
  void record(history::HistoryOp op, const values::Row& row, const values::ChangeSource& change_source);

  // Sends every live row of the shard to on_delete, and returns their count.
  std::int64_t remove_all(const values::Row& shard, const values::ChangeSource& change_source);

 private:
  Destination& destination_;
  const store::Change*& current_change_;
  pg::Memory scratch_{"mysql_cdc change"};
  pg::InMemory in_scratch_;
  pg::AsRole role_;
  std::unique_ptr<store::Store> store_;
  std::optional<history::History> history_;
  bool may_delete_ = false;
};

// What a batch leaves for its TableWriter to report.
struct BatchResult {
  std::vector<const values::Row*> incomplete;  // source rows
  std::vector<std::string> stale;              // identities of rows that were in the way, and must be read again
  std::uint64_t repairs = 0;
  bool needs_resync = false;  // a row may belong to another key of the source
};

// The result is that of applying the changes in order.
BatchResult apply_keyed(OpenTarget& open, std::span<store::Change> changes);
BatchResult apply_keyless(OpenTarget& open, std::span<const store::Change> changes);

// Gives `row` the known values of `newer`, in the current memory context. A JSON patch that does not fit leaves its
// column as it was, and makes the result false.
bool merge_partial_update(const store::TargetInfo& target, values::Row& row, const values::Row& newer);

}  // namespace cdc::apply
