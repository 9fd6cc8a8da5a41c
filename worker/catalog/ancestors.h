// The tables whose changes can cascade into another, by foreign keys of any depth.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "worker/catalog/tracked.h"

namespace cdc::catalog {

// Calls `visit` once for each of these tables and their ancestors. It returns the definition, if there is one.
void walk_up(std::vector<schema::TableName> open,
             const std::function<std::optional<schema::Table>(const schema::TableName&)>& visit);

// The tracked table, and its tracked ancestors.
std::vector<Tracked> with_ancestors(SourceId source, const schema::TableName& name);

}  // namespace cdc::catalog
