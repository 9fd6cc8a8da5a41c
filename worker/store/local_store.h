// Writes directly, through the table access method, into an ordinary table or a partitioned one whose partitions are
// all ordinary. It must be opened in a security-restricted operation (pg::AsRole), and the same role must be current at
// every call. It pushes an active snapshot, so stores must be closed in the reverse order of opening.
#pragma once

#include <optional>
#include <vector>

#include "worker/store/partitions.h"
#include "worker/store/relation_writer.h"
#include "worker/store/store.h"

struct ExprContext;
struct ExprState;

namespace cdc::store {

class LocalStore final : public Store {
 public:
  LocalStore(const TargetInfo& target, const Change*& current_change);

  std::size_t expect(std::span<const Change* const> changes) override { return changes.size(); }
  const Stored* find(const Change& change) override;
  const Stored* find_unique(std::span<const std::size_t> entries, const values::Row& row) override;
  void scan(const values::Row& shard, const std::function<void(const Stored&)>& live_row) override;
  bool has_live_rows(const values::Row& shard) override;
  void insert(const values::Row& row, Mark mark) override;
  bool update(const values::Row& row, Mark mark) override;
  bool remove() override;
  const Stored* current() const override { return current_leaf_ == nullptr ? nullptr : &stored_; }
  void next_command() override;
  void close() override;

  // The rest is for a table with no key, whose rows can be told apart only by partition and TID.
  struct Address {
    RelationWriter* leaf = nullptr;
    RelationWriter::Tid tid = 0;  // 0: no row, as when a BEFORE trigger suppressed the write
    bool operator==(const Address&) const = default;
  };
  Address address() const { return {current_leaf_, current_leaf_->tid()}; }
  Address last_written();
  const Stored* fetch(Address address);

  // Calls `take` for the live rows that may equal one of `rows`. If the hash index found the row, `take` also gets the
  // position in `rows` that was probed. Partitions without that index are scanned once for all rows. A probe stops when
  // `wanted` returns false for its position, and a sequential scan when `take` does.
  void find_equal_rows(std::span<const values::Row> rows, const std::function<bool(std::size_t)>& wanted,
                       const std::function<bool(const Stored&, std::optional<std::size_t>)>& take);

 private:
  struct Default {
    int index;
    ExprState* expression;
  };
  const Stored* make_current(RelationWriter* leaf);
  bool is_live_in(const values::Row& shard) const;
  bool scan_while(const values::Row& shard, const std::function<bool()>& live_row);
  bool handle_outcome(RelationWriter::Outcome outcome);
  void clear_next();
  void set_next(const values::Row& row, Mark mark);
  void fill_defaults();
  RelationWriter& route_next();

  const TargetInfo& target_;
  StoreContext context_;
  std::size_t width_ = 0;
  std::optional<Partitions> partitions_;
  bool key_routes_ = false;  // the partition follows from the key, or with no key from the mapped columns

  RelationWriter* current_leaf_ = nullptr;  // of the current row
  RowValues current_values_;
  Stored stored_;
  RowValues next_;  // the row to be written or routed
  RelationWriter* written_ = nullptr;

  std::optional<std::vector<Default>> defaults_;
  ExprContext* default_context_ = nullptr;
};

}  // namespace cdc::store
