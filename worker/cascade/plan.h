// Chooses the lookup of each child of a cascading foreign key: the PostgreSQL table in which cascades find its rows.
// That is one of its targets, if one holds exactly the source's rows under an index. Otherwise it is a shadow key
// table: a hidden target with just the key and foreign-key columns.
#pragma once

#include <set>
#include <vector>

#include "worker/dispatch/table_registry.h"

namespace cdc::cascade {

// The columns that a lookup must have: the key, the foreign keys and the referenced columns. For a table with no key,
// all.
std::vector<std::size_t> lookup_columns(const dispatch::Table& table);

// A child needs a lookup. A parent that is referenced by columns outside its key can use one, to learn the old values
// that partial images leave out. Neither does if no user's target depends on the table.
bool can_use_lookup(const dispatch::Table& table);

// Sets Table::lookup of the unplanned tables, and creates and drops shadow key tables. After kChanged the registry must
// be refreshed and planned again. A table that is only a parent gets a shadow key table once it is among those `asked`
// for, and then keeps it. Needs a transaction.
enum class Plan { kReady, kChanged };
Plan plan_lookups(dispatch::TableRegistry& registry, const std::set<schema::TableName>& asked);

}  // namespace cdc::cascade
