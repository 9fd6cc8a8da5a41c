// One mapping's target and history table, open for one flush or scan. While an OpenTarget exists, the current role is
// the target's owner and the current memory context is one that begin_change() resets. All deletes go through
// apply_delete(), and all writes through write().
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
  // If not empty, keys can be equal only through these citext entries, and not while those hold only ASCII.
  std::vector<std::size_t> safe_if_ascii;
};

// How one mapping writes its target.
struct Destination {
  store::TargetInfo target;
  std::unique_ptr<history::Recording> history;
  catalog::OnDelete on_delete = catalog::OnDelete::kHard;
  Oid writer = 0;
  // Sets of entries in which no two of the source's rows are equal, other than the key.
  std::vector<std::vector<std::size_t>> unique_in_source;
  std::unique_ptr<LossyKey> lossy_key;
  catalog::MappingId mapping = 0;

  // Whether changes to different keys must be applied in binlog order. If not, the batch is sorted by key.
  bool needs_order() const { return history || rows_need_order(); }
  bool rows_need_order() const { return target.has_triggers || target.has_further_unique; }
};

// The state of one row while changes are folded into it. README.md has the transitions.
struct RowState {
  explicit RowState(const store::Stored* stored);
  bool is_live() const { return exists && !marked; }
  void set(const values::Row& values);

  bool exists = false;
  bool marked = false;   // soft-deleted
  bool changed = false;  // since it was read
  bool removed = false;  // hard-deleted at some point, so if it exists now it is a new row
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

  // Sets the change that an error is attributed to, or null for none, and frees the memory of the previous one.
  void begin_change(const store::Change* change);
  std::size_t memory_in_use() const { return scratch_.size(); }

  void apply_delete(RowState& state, const values::ChangeSource& change_source) const;

  enum class Written { kNothing, kRow, kConcurrentUpdate };  // kConcurrentUpdate: as when Store::update returns false
  enum class IfEqual { kSkip, kWrite };
  // Writes `state` over `stored`, which must be the store's current row, or inserts it if `stored` is null.
  Written write(const store::Stored* stored, const RowState& state, IfEqual if_equal);
  void record(const history::Record& record);

  // Applies on_delete to every live row of the shard, and returns their count.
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
  std::vector<const values::Row*> incomplete;  // source rows to be refetched
  std::vector<std::string> stale;              // identities of rows deleted for a unique conflict, to be refetched
  std::uint64_t repairs = 0;
  bool needs_resync = false;  // a row may belong to another key of the source
  // History has part of a row that the target lacks. If a cascade deletes it before it is read, no record will say so.
  bool needs_baseline = false;
};

// The result is that of applying the changes in order.
BatchResult apply_keyed(OpenTarget& open, std::span<store::Change> changes);
BatchResult apply_keyless(OpenTarget& open, std::span<const store::Change> changes);

// Overwrites `row` with the values that the partial row `newer` has, allocating in the current memory context. A JSON
// patch that does not fit leaves its column as it was, and makes the result false.
bool merge_partial_update(const store::TargetInfo& target, values::Row& row, const values::Row& newer);

}  // namespace cdc::apply
