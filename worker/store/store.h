// A target, opened for one flush. A store knows how to reach rows; what a change or a delete mode means is decided
// above it. After an error it is not closed: the transaction's abort frees all that it holds.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "worker/store/change.h"
#include "worker/store/target_info.h"

namespace cdc::store {

struct Stored {
  values::Row row;
  bool marked = false;
  bool is_duplicated = false;  // a crash has left it in two shards, so it must be written even if it does not differ
};

using Mark = std::optional<TimestampTz>;  // when the row was deleted; nothing for a live one

class Store {
 public:
  virtual ~Store() = default;

  // Says which changes come next, and returns for how many of them find() may now be called.
  virtual std::size_t expect(std::span<const Change* const> changes) = 0;

  // These make a row the current one; its values last until another one is. They do not see what was written since the
  // last next_command(). Of `shard`, only the constants are read.
  virtual const Stored* find(const Change& change) = 0;
  // The row that has the same values in these entries, if a unique index is on just them.
  virtual const Stored* find_unique(std::span<const std::size_t> entries, const values::Row& row) = 0;
  virtual void scan(const values::Row& shard, const std::function<void(const Stored&)>& live_row) = 0;
  virtual bool has_live_rows(const values::Row& shard) = 0;

  virtual void insert(const values::Row& row, Mark mark) = 0;
  // Both act on the current row. If another transaction changed it first, they wait for that one, write nothing and
  // return false; current() is then the row's newest version, locked, or null if it is gone.
  virtual bool update(const values::Row& row, Mark mark) = 0;
  virtual bool remove() = 0;
  virtual const Stored* current() const = 0;

  virtual void next_command() = 0;
  virtual void close() = 0;
};

// A store may put a write off. It keeps `at_work` pointing at the change that it is writing, for the error's context.
std::unique_ptr<Store> open_store(const TargetInfo& target, const Change*& current_change);

}  // namespace cdc::store
