// Chooses, for each child of a cascading foreign key, the table in which its rows are looked up. That is one of its
// targets if one holds exactly the source's rows under an index. Otherwise it is a link: a hidden table of just the
// keys.
#pragma once

#include <set>
#include <vector>

#include "worker/dispatch/table_registry.h"

namespace cdc::cascade {

// What a lookup must hold: the key, and the columns by which the table refers or is referred to. With no key, all.
std::vector<std::size_t> lookup_columns(const dispatch::Table& table);

// A child needs a lookup. A parent that is referred to by columns outside its key can use one, for what partial images
// leave out of its old rows.
bool can_use_lookup(const dispatch::Table& table);

// Sets Table::lookup, and makes and drops links. If it did, the flows must be loaded and planned again. A table that is
// only a parent gets a link once it is among those `asked` for, and then keeps it.
enum class Plan { kReady, kChanged };
Plan plan_lookups(dispatch::TableRegistry& registry, const std::set<schema::TableName>& asked);

}  // namespace cdc::cascade
