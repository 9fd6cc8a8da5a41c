// The tables whose changes can cascade into another, by foreign keys of any depth.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "worker/catalog/tracked.h"

namespace cdc::catalog {

// Calls `visit` once for each of these tables and their ancestors. It returns the definition, if there is one.
void walk_up(std::vector<schema::TableName> open,
             const std::function<std::optional<schema::Table>(const schema::TableName&)>& visit);

// The tracked table, and its tracked ancestors.
std::vector<Tracked> with_ancestors(SourceId source, const schema::TableName& name);

// The tables whose deletes and key changes reach this one, tracked or not. It is among them only if it is on a cycle.
std::set<schema::TableName> cascading_ancestors(SourceId source, const schema::Table& table);

}  // namespace cdc::catalog
