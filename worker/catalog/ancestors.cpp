// Foreign keys can form cycles, so the walk visits each table once.
#include "worker/catalog/ancestors.h"

#include <algorithm>
#include <iterator>

namespace cdc::catalog {
namespace {

using schema::TableName;

std::vector<TableName> cascading_parents(const schema::Table& table) {
  std::vector<TableName> parents;
  for (const auto& key : table.foreign_keys) {
    if (key.cascades()) parents.push_back(key.parent);
  }
  return parents;
}

}  // namespace

void walk_up(std::vector<TableName> open, const std::function<std::optional<schema::Table>(const TableName&)>& visit) {
  std::set<TableName> seen;
  while (!open.empty()) {
    const TableName name = std::move(open.back());
    open.pop_back();
    if (!seen.insert(name).second) continue;
    if (const auto table = visit(name)) std::ranges::copy(cascading_parents(*table), std::back_inserter(open));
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

std::set<TableName> cascading_ancestors(SourceId source, const schema::Table& table) {
  std::set<TableName> found;
  walk_up(cascading_parents(table), [&](const TableName& name) -> std::optional<schema::Table> {
    found.insert(name);
    const auto tracked = find_tracked(source, name);
    return tracked ? std::optional(tracked->table) : std::nullopt;
  });
  return found;
}

}  // namespace cdc::catalog
