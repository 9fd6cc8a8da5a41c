// What verify has learnt about each row identity: a key, or for a table with no key a whole row. PostgreSQL and MySQL
// order keys differently, so the two sides cannot be merged as they are read, and meet in a sort instead.
#pragma once

#include <cstdint>
#include <string_view>

#include "worker/pg/sorted_counter.h"

namespace cdc::inspect {

struct RowCounts {
  std::uint64_t in_source = 0;
  std::uint64_t in_target = 0;
  // Sums of the versions of the target's rows, which change with each write: before the source was read, and after.
  std::uint64_t versions_before = 0;
  std::uint64_t versions_after = 0;
  std::uint64_t whole_changes = 0;  // in the binlog; each overwrites or removes the row
  std::uint64_t partial_changes = 0;
  std::uint64_t asked_again = 0;  // an earlier round could not decide, and asked for a refetch
};

struct RowContents {
  std::string_view source_key{};  // of binlog::pack
  std::string_view source_row{};  // both rows are empty for a table with no key
  std::string_view target_row{};
};

using RowCounter = pg::SortedCounter<RowCounts, RowContents>;
using CountedRow = RowCounter::Entry;  // its key is the identity

}  // namespace cdc::inspect
