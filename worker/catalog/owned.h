// What the extension has added to a target: its history table and its marks. The record outlives the mapping, so that
// a later mapping takes up the same objects, whatever names they had to be given.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

struct Owned {
  Oid history = 0;
  std::string deleted_column;  // empty: none is recorded
  std::string deleted_at_column;
};
Owned owned_objects(Oid target);

// Records the mapping's history and marks. A history that has been turned off stays on record.
void record_owned(const Mapping& mapping);

// The target whose changes the table holds or has held, or 0.
Oid target_of_history(Oid relation);

// Call it from the sql_drop event trigger.
void forget_dropped_objects();

}  // namespace cdc::catalog
