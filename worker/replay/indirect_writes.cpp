// The source can only tell which parts a MERGE table has now. That is enough for a tracked one, since every ALTER of it
// causes a resync. For row events the list is not needed: the binlog has a table map for each part, after that of the
// MERGE table.
#include "worker/replay/indirect_writes.h"

#include <algorithm>
#include <utility>

#include "worker/catalog/events.h"

namespace cdc::replay {
namespace {

using schema::TableName;
using StorageKind = source::Storage::Kind;

bool is_merge(const dispatch::Table& table) {
  return table.definition().engine == "mrg_myisam" || table.definition().engine == "merge";
}

}  // namespace

IndirectWrites::IndirectWrites(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                               std::function<source::Connection&()> connection, const schema::Dialect& server)
    : registry_(registry), repairs_(repairs), connection_(std::move(connection)), server_(server) {
  for (const auto& [name, table] : registry.unusual_tables()) {
    if (table->definition().engine == "myisam") myisam_.push_back(table);
    if (!is_merge(*table)) continue;
    for (const TableName& part : storage(name).parts) merges_of_.emplace(part, table);
  }
}

bool IndirectWrites::is_part_of_tracked_merge(std::string_view database, std::string_view table) const {
  return !merges_of_.empty() && merges_of_.contains({std::string(database), std::string(table)});
}

void IndirectWrites::after_statements(const decode::StatementWrites& writes, const binlog::Position& end) {
  const std::string reason =
      "connection " + std::to_string(writes.connection_id) + " logged a write as a statement, not as rows";
  const auto passes_writes_on = [&](const TableName& name) {
    return storage(name).kind == StorageKind::kView || storage(name).kind == StorageKind::kMerge;
  };
  const bool anywhere = writes.anywhere || std::ranges::any_of(writes.system_tables, passes_writes_on);
  bool is_new = false;
  for (dispatch::Table& table : registry_.tables()) {
    const TableName& name = table.definition().name;
    if (anywhere || writes.databases.contains(name.database) || writes.system_tables.contains(name)) {
      is_new = repairs_.request_resync_from(table, end, reason) || is_new;
    }
  }
  if (is_new) catalog::log_event(registry_.source().id, 0, catalog::EventKind::kStatement, reason);
}

void IndirectWrites::after_rows(const decode::RowStatement& statement, const binlog::Position& end) {
  for (const decode::RowStatement::OpenedTable& written : statement.tables) {
    if (!written.has_rows) continue;
    resync_merges_of(written.name, end);
    for (const decode::RowStatement::OpenedTable& other : statement.tables) {
      const dispatch::Table* tracked = registry_.find(other.name);
      const bool matters = merges_of_.contains(other.name) || (tracked && tracked->definition().engine == "myisam");
      if (matters && &other != &written && may_be_merge(written.name)) resync_part(other.name, written.name, end);
    }
  }
}

void IndirectWrites::before_ddl(const schema::Statement& statement, const binlog::Position& end) {
  if (const auto* truncate = std::get_if<schema::TruncateTable>(&statement)) {
    const TableName& name = truncate->name;
    resync_merges_of(name, end);
    if (!watches_rows() || !may_be_merge(name)) return;
    for (const TableName& part : storage(name).parts) resync_part(part, name, end);
    if (storage(name).kind != StorageKind::kUnknown) return;
    for (const dispatch::Table* table : myisam_) {
      if (table->definition().name.database == name.database) resync_part(table->definition().name, name, end);
    }
    return;
  }
  storage_.clear();
  if (const auto* alter = std::get_if<schema::AlterTable>(&statement)) {
    resync_merges_of(alter->name, end);
  } else if (const auto* rename = std::get_if<schema::RenameTables>(&statement)) {
    for (const auto& step : rename->steps) resync_merges_of(step.to, end);
  } else if (const auto* create = std::get_if<schema::CreateTable>(&statement)) {
    resync_merges_of(create->name, end);
  }
}

// Creating or altering a MERGE table changes its rows without any row event.
void IndirectWrites::after_ddl(const schema::Statement& statement, const binlog::Position& end) {
  const auto resync_if_merge = [&](const TableName& name) {
    dispatch::Table* table = registry_.find(name);
    if (table != nullptr && is_merge(*table)) repairs_.request_resync_from(*table, end, "its parts may have changed");
  };
  if (const auto* create = std::get_if<schema::CreateTable>(&statement)) resync_if_merge(create->name);
  if (const auto* alter = std::get_if<schema::AlterTable>(&statement)) {
    resync_if_merge(alter->new_name.value_or(alter->name));
  }
}

const source::Storage& IndirectWrites::storage(const TableName& name) {
  const auto known = storage_.find(name);
  if (known != storage_.end()) return known->second;
  return storage_[name] = source::read_storage(connection_(), name, server_);
}

bool IndirectWrites::may_be_merge(const TableName& name) {
  if (const dispatch::Table* table = registry_.find(name)) return is_merge(*table);
  return storage(name).kind != StorageKind::kOwn;
}

void IndirectWrites::resync_part(const TableName& part, const TableName& merge, const binlog::Position& end) {
  if (dispatch::Table* table = registry_.find(part)) {
    repairs_.request_resync_from(*table, end,
                                 "it may have been written through the MERGE table " + schema::display(merge));
  }
  for (auto [each, last] = merges_of_.equal_range(part); each != last; ++each) {
    if (each->second->definition().name == merge) continue;
    repairs_.request_resync_from(*each->second, end, "it shares a part with the MERGE table " + schema::display(merge));
  }
}

void IndirectWrites::resync_merges_of(const TableName& part, const binlog::Position& end) {
  for (auto [each, last] = merges_of_.equal_range(part); each != last; ++each) {
    repairs_.request_resync_from(*each->second, end, "its part " + schema::display(part) + " has changed");
  }
}

}  // namespace cdc::replay
