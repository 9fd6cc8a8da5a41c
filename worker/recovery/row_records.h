// Finds all records of one row in a history table: under its key, under the keys that it had before or got later, and
// from the times when the table had another key. It reads as the current role, under history::use_stable_formats().
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "worker/recovery/erased_row.h"

namespace cdc::recovery {

struct RowRecords {
  std::set<std::int64_t> ids;
  // The row's other keys that no row has taken since. `soft` and `ignore` have kept a version of it under each.
  std::vector<JsonValues> other_keys;
  bool is_deleted = false;  // its last record says so
  bool has_moved = false;   // it is live, under another key
};

// `stored` is what the target has of the row, if anything. It tells the row's values in the columns of an older key.
RowRecords find_records(const ErasedRow& row, const JsonValues& stored);

// Whether there is a record whose key differs from the row's only in letter case or surrounding spaces.
bool has_similar_records(const ErasedRow& row);

}  // namespace cdc::recovery
