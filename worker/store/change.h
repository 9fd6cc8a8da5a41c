// A change as it waits in a batch: already in the target's columns, with what history and errors say about it.
#pragma once

#include <cstdint>

#include "worker/values/row.h"

namespace cdc::store {

struct Change {
  enum class Kind : std::uint8_t {
    kWrite,          // the whole row, whether or not the target has it
    kPartialUpdate,  // some values of a row that the target should have
    kDelete,
  };
  // What history records: the source's own change, or just the difference that it makes to the target.
  enum class RecordedAs : std::uint8_t { kInsert, kUpdate, kDelete, kDeleteIfStored, kDifference };

  Kind kind = Kind::kWrite;
  RecordedAs recorded_as = RecordedAs::kDifference;
  bool is_repair = false;          // from a copy, resync or refetch, not from the binlog
  bool has_stored_values = false;  // the target has completed a partial image
  std::uint32_t group = 0;         // set at the flush; changes to one key share it
  // Orders the source's row changes across all targets. Both halves of a key change share it; 0 for a repair.
  std::int64_t step = 0;
  values::Row row;
  const values::ChangeSource* change_source = nullptr;
  const values::Row* before = nullptr;  // of an update, where history wants it or the table has no key
  // The row before projection. Set for kPartialUpdate, to refetch it if the target lacks it, and for every kind if the
  // mapping has key claims (apply/key_claims.h).
  const values::Row* source_row = nullptr;
};

}  // namespace cdc::store
