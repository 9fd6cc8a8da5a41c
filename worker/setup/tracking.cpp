// Only a shadow key table can outlive the need for its table's definition, and it is dropped with it.
#include "worker/setup/tracking.h"

#include <algorithm>
#include <map>

#include "worker/catalog/ancestors.h"
#include "worker/catalog/events.h"
#include "worker/catalog/sync_state.h"
#include "worker/pg/error.h"
#include "worker/setup/column_grants.h"
#include "worker/setup/shadow_tables.h"
#include "worker/source/server.h"

namespace cdc::setup {
namespace {

using schema::TableName;

// Nothing if the parent does not exist, which foreign_key_checks=0 allows.
std::optional<source::TableAt> read_ancestor(source::Connection& connection, const TableName& ancestor,
                                             const TableName& child) {
  try {
    return source::read_table(connection, ancestor);
  } catch (const source::Error& error) {
    if (error.retryable()) throw;
    throw source::Error(error.kind(),
                        "cannot read " + schema::display(ancestor) + ", whose changes cascade into " +
                            schema::display(child) + ": " + error.what(),
                        error.hint(), error.code());
  }
}

// Whether the account has been granted more columns since `tracked` was read, and the others are unchanged.
bool shows_more_columns(const schema::Table& read, const schema::Table& tracked) {
  return schema::has_denied_columns(tracked) && read.columns.size() > tracked.columns.size() &&
         std::ranges::all_of(tracked.columns, [&](const schema::Column& old) {
           const auto now = schema::find_column(read, old.name);
           return now && schema::type_text(read.columns[*now]) == schema::type_text(old);
         });
}

// Whether a user has mapped the table, or one that it cascades into.
bool is_used(catalog::SourceId source, const TableName& table) {
  const auto is_mapped = [&](const TableName& name) {
    return !std::ranges::all_of(catalog::table_mappings(source, name), &catalog::Mapping::is_internal);
  };
  return is_mapped(table) || std::ranges::any_of(catalog::cascading_descendants(source, table), is_mapped);
}

}  // namespace

catalog::Tracked track(catalog::SourceId source, const source::TableAt& read, const std::string& server) {
  if (auto tracked = catalog::find_tracked(source, read.table.name)) {
    if (!shows_more_columns(read.table, tracked->table)) return std::move(*tracked);
    // The worker skips the table's events up to where it was read.
    for (const catalog::Mapping& mapping : catalog::table_mappings(source, read.table.name)) {
      if (mapping.target == 0 || mapping.dropped || !mapping.failure.empty()) continue;
      catalog::request_sync(mapping, "more columns were granted", catalog::Urgency::kRestart);
    }
  }
  catalog::Tracked tracked{read.table, read.position, server};
  catalog::store_tracked(source, tracked);
  return tracked;
}

void track_ancestors(const catalog::Source& source, source::Connection& connection, const schema::Table& table) {
  std::map<TableName, schema::Table> visited{{table.name, table}};
  catalog::walk_up({table.name}, [&](const TableName& name) -> std::optional<schema::Table> {
    if (name == table.name) return table;
    auto tracked = catalog::find_tracked(source.id, name);
    if (!tracked || schema::has_denied_columns(tracked->table)) {
      const auto read = read_ancestor(connection, name, table.name);
      if (read) tracked = track(source.id, *read, source::describe(connection).identity);
    }
    if (!tracked) return std::nullopt;
    return visited[name] = std::move(tracked->table);
  });
  for (const auto& parent : visited) {
    for (const auto& child : visited) require_referenced_columns(parent.second, child.second);
  }
}

void track_ancestors_or_fail(const catalog::Source& source, source::Connection& connection,
                             const schema::Table& table) {
  try {
    track_ancestors(source, connection, table);
  } catch (const source::Error& error) {
    if (error.retryable() || dynamic_cast<const source::ConnectError*>(&error) != nullptr) throw;
    fail_dependents(source.id, table.name, pg::describe(pg::current_error()));
  }
}

std::size_t fail_dependents(catalog::SourceId source, const TableName& table, const std::string& failure) {
  std::size_t count = 0;
  for (const catalog::Mapping& mapping : catalog::source_mappings(source)) {
    if (mapping.is_internal() || mapping.dropped || !mapping.failure.empty()) continue;
    if (mapping.table != table) {
      const auto tracked = catalog::find_tracked(source, mapping.table);
      if (!tracked || !catalog::cascading_ancestors(source, tracked->table).contains(table)) continue;
    }
    catalog::fail_mapping(mapping, failure);
    ++count;
  }
  return count;
}

void forget_unused(catalog::SourceId source) {
  std::map<TableName, schema::Table> unused;
  for (auto& tracked : catalog::all_tracked(source)) {
    const TableName name = tracked.table.name;
    unused.emplace(name, std::move(tracked.table));
  }
  const auto mappings = catalog::source_mappings(source);
  std::vector<TableName> mapped;
  for (const auto& mapping : mappings) {
    if (!mapping.is_internal()) mapped.push_back(mapping.table);
  }
  catalog::walk_up(std::move(mapped), [&](const TableName& name) -> std::optional<schema::Table> {
    auto node = unused.extract(name);
    if (node.empty()) return std::nullopt;
    return std::move(node.mapped());
  });

  for (const auto& mapping : mappings) {
    if (unused.contains(mapping.table)) drop_shadow_table(mapping);
  }
  for (const auto& entry : unused) catalog::forget_tracked(source, entry.first);
}

void forget_unused(catalog::SourceId source, const std::vector<TableName>& tables) {
  catalog::walk_up(tables, [&](const TableName& name) -> std::optional<schema::Table> {
    auto tracked = catalog::find_tracked(source, name);
    if (!tracked || is_used(source, name)) return std::nullopt;
    for (const auto& mapping : catalog::table_mappings(source, name)) drop_shadow_table(mapping);
    catalog::forget_tracked(source, name);
    return std::move(tracked->table);
  });
}

void forget_unused_parents(catalog::SourceId source, const schema::Table& former) {
  std::vector<TableName> parents;
  for (const schema::ForeignKey& key : former.foreign_keys) parents.push_back(key.parent);
  forget_unused(source, parents);
}

}  // namespace cdc::setup
