// Connects tables by their cascading foreign keys, in the order in which InnoDB follows those.
#include "worker/dispatch/references.h"

#include <algorithm>
#include <tuple>

namespace cdc::dispatch {
namespace {

std::optional<std::vector<std::size_t>> find_columns(const schema::Table& table,
                                                     const std::vector<std::string>& names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const std::optional<std::size_t> column = schema::find_column(table, name);
    if (!column) return std::nullopt;
    columns.push_back(*column);
  }
  return columns;
}

// A sort key for a parent's foreign keys. InnoDB changes a row one index at a time, the clustered index first, and at
// each index follows the foreign keys that use it in the order of their names. The order decides the result when two
// keys reach the same child row.
auto cascade_order(const Table& parent, const Reference& reference) {
  const auto leads_with_reference = [&](const schema::Index& index) {
    return index.parts.size() >= reference.parent_columns.size() &&
           std::equal(reference.parent_columns.begin(), reference.parent_columns.end(), index.parts.begin(),
                      [&](std::size_t column, const schema::IndexPart& part) {
                        return schema::find_column(parent.definition(), part.column) == column;
                      });
  };
  const std::vector<schema::Index>& indexes = parent.definition().indexes;
  const schema::Index* clustered = schema::key_index(parent.definition());
  const auto index = clustered != nullptr && leads_with_reference(*clustered)
                         ? -1
                         : std::ranges::find_if(indexes, leads_with_reference) - indexes.begin();
  return std::tuple(index, reference.child->definition().name.database + "/" + reference.key->name);
}

void connect_foreign_keys(TableRegistry& registry, std::span<Table* const> tables) {
  for (Table* child : tables) {
    for (const schema::ForeignKey& key : child->definition().foreign_keys) {
      if (!key.cascades()) continue;
      Table* parent = registry.find(key.parent);
      if (parent == nullptr) continue;
      const auto parent_columns = find_columns(parent->definition(), key.parent_columns);
      const auto child_columns = find_columns(child->definition(), key.columns);
      if (parent_columns && child_columns) {
        parent->children.push_back({parent, child, &key, *parent_columns, *child_columns});
      }
    }
  }
  // Table::parents points into Table::children, so those must be complete and sorted first.
  for (Table* parent : tables) {
    std::ranges::sort(parent->children, {}, [&](const Reference& each) { return cascade_order(*parent, each); });
    for (const Reference& reference : parent->children) reference.child->parents.push_back(&reference);
  }
}

// A breadth-first search from each table, with its `descendants` as the queue. A table has been visited in the present
// search if the search's root is its last ancestor.
void find_descendants(std::span<Table* const> tables) {
  for (Table* root : tables) {
    const auto add_children = [&](const Table& parent) {
      for (const Reference& reference : parent.children) {
        std::vector<Table*>& ancestors = reference.child->ancestors;
        if (!ancestors.empty() && ancestors.back() == root) continue;
        ancestors.push_back(root);
        root->descendants.push_back(reference.child);
      }
    };
    add_children(*root);
    for (std::size_t next = 0; next != root->descendants.size();) add_children(*root->descendants[next++]);
  }
}

}  // namespace

void connect_references(TableRegistry& registry, std::span<Table* const> tables) {
  for (Table* table : tables) {
    table->children.clear();
    table->parents.clear();
    table->descendants.clear();
    table->ancestors.clear();
    table->lookup = nullptr;
  }
  connect_foreign_keys(registry, tables);
  find_descendants(tables);
}

}  // namespace cdc::dispatch
