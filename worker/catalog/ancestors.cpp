// Foreign keys can form cycles, so the walk visits each table once.
#include "worker/catalog/ancestors.h"

#include <set>

namespace cdc::catalog {

using schema::TableName;

void walk_up(std::vector<TableName> open, const std::function<std::optional<schema::Table>(const TableName&)>& visit) {
  std::set<TableName> seen;
  while (!open.empty()) {
    const TableName name = std::move(open.back());
    open.pop_back();
    if (!seen.insert(name).second) continue;
    const auto table = visit(name);
    if (!table) continue;
    for (const auto& key : table->foreign_keys) {
      if (key.on_delete != schema::Action::kRestrict || key.on_update != schema::Action::kRestrict) {
        open.push_back(key.parent);
      }
    }
  }
}

std::vector<Tracked> with_ancestors(SourceId source, const TableName& name) {
  std::vector<Tracked> family;
  walk_up({name}, [&](const TableName& member) -> std::optional<schema::Table> {
    const auto tracked = find_tracked(source, member);
    if (!tracked) return std::nullopt;
    family.push_back(*tracked);
    return tracked->table;
  });
  return family;
}

}  // namespace cdc::catalog
