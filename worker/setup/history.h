// Creates or finds a target's history table, `<target>_history`. worker/history writes its rows.
#pragma once

#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Creates it under a free name, or reuses the one that an earlier mapping left. The sources' writers may insert into a
// new one.
Oid ensure_history(const std::vector<catalog::Source>& sources, catalog::Mapping mapping);

// Adds the columns and the index that a history table of version 0.1.0 lacks. Its records are not rewritten.
void extend_history(const catalog::Mapping& mapping);
bool may_extend_history(const catalog::Mapping& mapping);  // also true if there is no need

// Gives the history an index on `key` that can hold the table's longest key, where the mapping's owner may do so.
// A user's B-tree that is too narrow stays, with a warning.
void ensure_key_index(const catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::setup
