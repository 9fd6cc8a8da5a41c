// The names in a query's definition. They are read from its grammar alone, so the definition need not fit the types
// that the columns have now.
#pragma once

#include <string>
#include <vector>

namespace cdc::queries {

// Its tables and columns, in the order of their use. Those that a subquery merely passes on are left out, so that a `*`
// there may have grown. Two definitions that differ only in casts and literals have the same list.
std::vector<std::string> names_used(const std::string& definition);

// The names of its own columns. Empty for a UNION.
std::vector<std::string> names_selected(const std::string& definition);

}  // namespace cdc::queries
