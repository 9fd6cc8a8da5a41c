// The interface to a target's rows, opened for one flush: LocalStore writes directly, and the SQL store by statements.
// A store only finds and writes rows; apply/ decides what a change or a delete mode means. After an error do not call
// close(): the transaction's abort releases all that the store holds.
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

  // Announces the next changes, so that the store can prefetch their rows. Returns for how many of them find() may now
  // be called.
  virtual std::size_t expect(std::span<const Change* const> changes) = 0;

  // These make the row that they find the current one; its values are valid until the current row changes. They may not
  // see what was written since the last next_command(). Of `shard`, only a route's constants are read.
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

  virtual void next_command() = 0;  // CommandCounterIncrement: makes the writes so far visible to lookups
  virtual void close() = 0;
};

// A store may buffer writes. It points `current_change` at the change that it is writing, for an error's context.
std::unique_ptr<Store> open_store(const TargetInfo& target, const Change*& current_change);

}  // namespace cdc::store
