// A table is always loaded together with its mappings, so a change to either replaces both.
#include "worker/dispatch/table_registry.h"

#include <algorithm>
#include <cassert>
#include <iterator>
#include <tuple>
#include <utility>

#include "worker/catalog/exclusions.h"
#include "worker/dispatch/references.h"
#include "worker/pg/transaction.h"

namespace cdc::dispatch {
namespace {

using schema::TableName;

// Past this many tables, one query for all is quicker than two for each.
constexpr std::size_t kMostLoadedByName = 200;

std::string key_of(const TableName& name) { return name.database + '\0' + name.table; }

void note_exclusions(const catalog::Mapping& mapping, Table& table) {
  for (const std::string& name : catalog::excluded_names(mapping, table.definition())) {
    if (const auto column = schema::find_column(table.definition(), name)) table.excluded.push_back(*column);
  }
}

}  // namespace

void TableRegistry::refresh(const std::set<TableName>& replan) {
  assert(pg::in_transaction());
  catalog::ChangeJournal::Changes changes = journal_.take();
  for (const catalog::MappingId id : changes.mappings) {
    if (const auto known = table_of_.find(id); known != table_of_.end()) changes.tables.insert(known->second);
  }
  if (!is_loaded_ || changes.tables.size() > kMostLoadedByName) {
    load_all();
  } else {
    // Along the old foreign keys, and then along the new ones.
    unplan_connected(changes.tables);
    load(changes.tables);
    unplan_connected(changes.tables);
    unplan_connected(replan);
    assert(equals_catalog());
  }
  connect_references(*this, unplanned());
}

std::vector<Table*> TableRegistry::unplanned() {
  std::vector<Table*> tables;
  for (const TableName& name : unplanned_) {
    if (Table* table = find(name)) tables.push_back(table);
  }
  return tables;
}

Table* TableRegistry::find(std::string_view database, std::string_view table) {
  name_buffer_.assign(database).append(1, '\0').append(table);
  const auto found = by_name_.find(name_buffer_);
  return found == by_name_.end() ? nullptr : &*found->second;
}

void TableRegistry::load_all() {
  while (!mappings_of_.empty()) remove(TableName(mappings_of_.begin()->first));
  while (!tables_.empty()) remove(TableName(tables_.front().definition().name));
  for (catalog::Tracked& tracked : catalog::all_tracked(source_.id)) {
    unplanned_.insert(tracked.table.name);
    add_table(std::move(tracked));
  }
  add_mappings(catalog::source_mappings(source_.id));
  is_loaded_ = true;
}

void TableRegistry::load(const std::set<TableName>& names) {
  // All are removed first, since a mapping may have moved from one name to another.
  for (const TableName& name : names) remove(name);
  std::vector<catalog::Mapping> mappings;
  for (const TableName& name : names) {
    if (auto tracked = catalog::find_tracked(source_.id, name)) add_table(std::move(*tracked));
    std::ranges::move(catalog::table_mappings(source_.id, name), std::back_inserter(mappings));
  }
  add_mappings(std::move(mappings));
}

void TableRegistry::add_table(catalog::Tracked tracked) {
  Table& table = tables_.emplace_back();
  table.tracked = std::move(tracked);
  table.key = schema::key_columns(table.definition());
  by_name_[key_of(table.definition().name)] = std::prev(tables_.end());
  if (table.definition().engine != "innodb" || table.definition().column_grants)
    unusual_[table.definition().name] = &table;
  for (const schema::ForeignKey& key : table.definition().foreign_keys) {
    if (key.cascades()) cascading_children_[key.parent].insert(table.definition().name);
  }
}

void TableRegistry::add_mappings(std::vector<catalog::Mapping> mappings) {
  if (mappings.empty()) return;
  std::vector<catalog::MappingId> ids;
  std::ranges::transform(mappings, std::back_inserter(ids), &catalog::Mapping::id);
  std::map<catalog::MappingId, catalog::Scan> scans = catalog::scans_of(ids);
  std::map<catalog::MappingId, std::int64_t> newest_refetches = catalog::newest_refetches(ids);
  for (catalog::Mapping& mapping : mappings) {
    table_of_.emplace(mapping.id, mapping.table);
    mappings_of_.emplace(mapping.table, mapping.id);
    Table* table = find(mapping.table);
    if (table != nullptr) note_exclusions(mapping, *table);
    if (!mapping.failure.empty() || mapping.dropped || table == nullptr) continue;
    if (mapping.target == 0) {
      waiting_.insert(mapping.id);
      continue;
    }
    ActiveMapping& active = mappings_.emplace_back();
    active.table = table;
    active.scan = std::move(scans[mapping.id]);
    active.refetches.newest_id = newest_refetches[mapping.id];
    // The damage of a refetch is not stored, so assume the worst.
    if (!active.refetches.empty()) active.refetches.damage[Damage::kWrongKeys] = active.refetches.newest_id;
    active.mapping = std::move(mapping);
    table->mappings.push_back(&active);
    by_id_[active.mapping.id] = std::prev(mappings_.end());
    if (active.needs_sync()) syncing_.insert(active.mapping.id);
    if (active.mapping.history != 0) with_history_.insert(active.mapping.id);
  }
}

void TableRegistry::remove(const TableName& name) {
  while (const auto mapping = mappings_of_.extract(name)) {
    table_of_.erase(mapping.mapped());
    waiting_.erase(mapping.mapped());
    syncing_.erase(mapping.mapped());
    with_history_.erase(mapping.mapped());
    if (const auto active = by_id_.extract(mapping.mapped())) mappings_.erase(active.mapped());
  }
  const auto table = by_name_.extract(key_of(name));
  if (!table) return;
  unusual_.erase(name);
  for (const schema::ForeignKey& key : table.mapped()->definition().foreign_keys) {
    const auto children = cascading_children_.find(key.parent);
    if (children == cascading_children_.end()) continue;
    children->second.erase(name);
    if (children->second.empty()) cascading_children_.erase(children);
  }
  tables_.erase(table.mapped());
}

void TableRegistry::unplan_connected(const std::set<TableName>& names) {
  std::set<TableName> seen;
  for (std::vector<TableName> open(names.begin(), names.end()); !open.empty();) {
    const TableName name = std::move(open.back());
    open.pop_back();
    if (!seen.insert(name).second) continue;
    if (const auto children = cascading_children_.find(name); children != cascading_children_.end()) {
      open.insert(open.end(), children->second.begin(), children->second.end());
    }
    const Table* table = find(name);
    if (table == nullptr) continue;
    for (const schema::ForeignKey& key : table->definition().foreign_keys) {
      if (key.cascades()) open.push_back(key.parent);
    }
  }
  unplanned_.merge(seen);
}

// False if some write to the catalog was not noted in the journal.
bool TableRegistry::equals_catalog() {
  const std::vector<catalog::Tracked> tables = catalog::all_tracked(source_.id);
  const auto has_table = [&](const catalog::Tracked& stored) {
    const Table* table = find(stored.table.name);
    return table != nullptr && table->tracked.read_at == stored.read_at &&
           schema::render(table->definition()) == schema::render(stored.table);
  };
  const std::vector<catalog::Mapping> mappings = catalog::source_mappings(source_.id);
  std::vector<catalog::MappingId> ids;
  std::ranges::transform(mappings, std::back_inserter(ids), &catalog::Mapping::id);
  const std::map<catalog::MappingId, catalog::Scan> scans = catalog::scans_of(ids);
  const auto state_of = [](const catalog::Mapping& m, const catalog::Scan& s) {
    return std::tie(m.table, m.target, m.columns, m.on_delete, m.history, m.settings, s.asked, s.started, s.done,
                    s.restart);
  };
  const auto has_mapping = [&](const catalog::Mapping& stored) {
    if (!stored.is_active() || find(stored.table) == nullptr) return !by_id_.contains(stored.id);
    return by_id_.contains(stored.id) && (!mapping(stored.id).needs_sync() || syncing_.contains(stored.id)) &&
           state_of(mapping(stored.id).mapping, mapping(stored.id).scan) == state_of(stored, scans.at(stored.id));
  };
  return tables.size() == tables_.size() && mappings.size() == table_of_.size() &&
         std::ranges::all_of(tables, has_table) && std::ranges::all_of(mappings, has_mapping);
}

}  // namespace cdc::dispatch
