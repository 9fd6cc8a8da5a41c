// The table owned_objects: which objects on and around a target are the extension's own, and so may be renamed, rebuilt
// or dropped by it. The record outlives the mapping, so that a later mapping reuses the same objects, whatever names
// they had to be given.
//
// Version 0.1.0 kept no record, and its dump can be restored at any time. Where a part of the record is unset, the
// objects are recognised as 0.1.0 recognised them.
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
  std::optional<std::vector<std::string>> key_indexes;     // those that stand in for the primary key
  std::optional<std::vector<std::string>> former_columns;  // the <column>_former columns
};
Owned owned_objects(Oid target);

// Records the mapping's history and marks. A history that has been turned off stays on record.
void record_owned(const Mapping& mapping);

void record_key_indexes(Oid target, const std::vector<std::string>& names);
void record_former_columns(Oid target, const std::vector<std::string>& names);

void record_live_view(Oid target, Oid view);
// The target's live view, or 0 if it has none or a user has taken it over. See the view mysql_cdc.owned_live_view.
Oid find_live_view(Oid target);

// The target whose changes the table holds or has held, or 0.
Oid target_of_history(Oid relation);

// Call it from the sql_drop event trigger.
void forget_dropped_objects();

}  // namespace cdc::catalog
