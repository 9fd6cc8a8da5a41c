// What the extension has added to a target: its history table, its marks and the indexes on its key. The record
// outlives the mapping, so that a later mapping takes up the same objects, whatever names they had to be given.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

struct Owned {
  Oid history = 0;
  std::string deleted_column;  // empty: none is recorded
  std::string deleted_at_column;
  std::optional<std::vector<std::string>> key_indexes;  // unset: they were never recorded
};
Owned owned_objects(Oid target);

// Records the mapping's history and marks. A history that has been turned off stays on record.
void record_owned(const Mapping& mapping);

void record_key_indexes(Oid target, const std::vector<std::string>& names);

// The target whose changes the table holds or has held, or 0.
Oid target_of_history(Oid relation);

// Call it from the sql_drop event trigger.
void forget_dropped_objects();

}  // namespace cdc::catalog
