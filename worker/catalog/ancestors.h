// Walks the graph of cascading foreign keys between tracked tables. A table's ancestors are the tables whose deletes
// and key updates can cascade into it, at any depth; its descendants are those that its own can reach.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "worker/catalog/tracked.h"

namespace cdc::catalog {

// Calls `visit` once for each of the `open` tables and each of their ancestors. `visit` returns the table's definition,
// or nothing to end the walk there.
void walk_up(std::vector<schema::TableName> open,
             const std::function<std::optional<schema::Table>(const schema::TableName&)>& visit);

// The tracked table, and its tracked ancestors.
std::vector<Tracked> with_ancestors(SourceId source, const schema::TableName& name);

// The table's ancestors, tracked or not. The table itself is among them only if it is on a cycle.
std::set<schema::TableName> cascading_ancestors(SourceId source, const schema::Table& table);
// The same for its descendants, all of which are tracked.
std::set<schema::TableName> cascading_descendants(SourceId source, const schema::TableName& name);

// The tracked tables that have a foreign key to this one, whether or not it cascades.
std::vector<Tracked> tracked_children(SourceId source, const schema::TableName& parent);

}  // namespace cdc::catalog
