#include "worker/dispatch/table_registry.h"

#include <algorithm>
#include <cassert>
#include <tuple>
#include <utility>

#include "worker/pg/transaction.h"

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

}  // namespace

TableRegistry::TableRegistry(const catalog::Source& source, catalog::ParsedDefinitions& parsed) : source_(source) {
  assert(pg::in_transaction());
  for (catalog::Tracked& tracked : catalog::all_tracked(source.id, &parsed)) {
    Table& table = tables_.emplace_back();
    table.tracked = std::move(tracked);
    table.key = schema::key_columns(table.definition());
    by_name_[table.definition().name.database + '\0' + table.definition().name.table] = &table;
  }
  load_mappings();
  connect_foreign_keys();
  find_descendants();
}

void TableRegistry::load_mappings() {
  std::map<catalog::MappingId, catalog::Scan> scans = catalog::source_scans(source_.id);
  std::map<catalog::MappingId, std::int64_t> newest_refetches = catalog::source_refetches(source_.id);
  for (catalog::Mapping& mapping : catalog::source_mappings(source_.id)) {
    has_mappings_ = true;
    Table* table = find(mapping.table);
    if (!mapping.failure.empty() || mapping.dropped || table == nullptr) continue;
    if (mapping.target == 0) {
      has_waiting_targets_ = true;
      continue;
    }
    ActiveMapping& active = mappings_.emplace_back();
    active.index = mappings_.size() - 1;
    active.table = table;
    active.scan = std::move(scans[mapping.id]);
    active.refetches.newest_id = newest_refetches[mapping.id];
    // The damage of a refetch is not stored, so assume the worst.
    if (!active.refetches.empty()) active.refetches.damage[Damage::kWrongKeys] = active.refetches.newest_id;
    active.mapping = std::move(mapping);
    table->mappings.push_back(&active);
    by_id_[active.mapping.id] = &active;
  }
}

void TableRegistry::connect_foreign_keys() {
  for (Table& child : tables_) {
    for (const schema::ForeignKey& key : child.definition().foreign_keys) {
      if (!key.cascades()) continue;
      Table* parent = find(key.parent);
      if (parent == nullptr) continue;
      const auto parent_columns = find_columns(parent->definition(), key.parent_columns);
      const auto child_columns = find_columns(child.definition(), key.columns);
      if (parent_columns && child_columns) {
        parent->children.push_back({parent, &child, &key, *parent_columns, *child_columns});
      }
    }
  }
  // Table::parents points into Table::children, so those must be complete and sorted first.
  for (Table& parent : tables_) {
    std::ranges::sort(parent.children, {}, [&](const Reference& each) { return cascade_order(parent, each); });
    for (const Reference& reference : parent.children) reference.child->parents.push_back(&reference);
  }
}

// A breadth-first search from each table, with its `descendants` as the queue. A table has been visited in the present
// search if the search's root is its last ancestor.
void TableRegistry::find_descendants() {
  for (Table& root : tables_) {
    const auto add_children = [&](const Table& parent) {
      for (const Reference& reference : parent.children) {
        std::vector<Table*>& ancestors = reference.child->ancestors;
        if (!ancestors.empty() && ancestors.back() == &root) continue;
        ancestors.push_back(&root);
        root.descendants.push_back(reference.child);
      }
    };
    add_children(root);
    for (std::size_t next = 0; next != root.descendants.size();) add_children(*root.descendants[next++]);
  }
}

Table* TableRegistry::find(std::string_view database, std::string_view table) {
  name_buffer_.assign(database).append(1, '\0').append(table);
  const auto found = by_name_.find(name_buffer_);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace cdc::dispatch
