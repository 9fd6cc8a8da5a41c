// Foreign keys can form cycles, so the walk visits each table once.
#include "worker/catalog/ancestors.h"

#include <algorithm>
#include <iterator>

#include "worker/catalog/access.h"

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

std::set<TableName> cascading_descendants(SourceId source, const TableName& name) {
  std::set<TableName> found;
  for (std::vector<TableName> open{name}; !open.empty();) {
    const TableName parent = std::move(open.back());
    open.pop_back();
    for (const Tracked& child : tracked_children(source, parent)) {
      if (std::ranges::count(cascading_parents(child.table), parent) != 0 && found.insert(child.table.name).second) {
        open.push_back(child.table.name);
      }
    }
  }
  return found;
}

std::vector<Tracked> tracked_children(SourceId source, const TableName& parent) {
  std::vector<Tracked> children;
  // The source is compared in a form that its index cannot serve: to the planner, its thousands of tables can look as
  // few as a parent's children.
  for (const auto& row : query("SELECT database_name, table_name FROM mysql_cdc.tracked_table "
                               "WHERE source_id + 0 = $1 AND parents && ARRAY[$2::text, '?'] ORDER BY 1, 2",
                               {source, schema::quote(parent)})) {
    Tracked child = find_tracked(source, {row.text(0), row.text(1)}).value();
    if (std::ranges::count(child.table.foreign_keys, parent, &schema::ForeignKey::parent) != 0) {
      children.push_back(std::move(child));
    }
  }
  return children;
}

}  // namespace cdc::catalog
