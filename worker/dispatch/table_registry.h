// The tracked tables and active mappings of one source, loaded from the catalog. Nothing is added or removed later, so
// pointers to them stay valid; after DDL or a change of configuration the worker loads a new registry instead.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "worker/catalog/sources.h"
#include "worker/dispatch/table.h"

namespace cdc::dispatch {

class TableRegistry {
 public:
  TableRegistry(const catalog::Source& source, catalog::ParsedDefinitions& parsed);  // needs a transaction
  TableRegistry(const TableRegistry&) = delete;
  TableRegistry& operator=(const TableRegistry&) = delete;

  const catalog::Source& source() const { return source_; }

  Table* find(std::string_view database, std::string_view table);  // null if it is not tracked
  Table* find(const schema::TableName& name) { return find(name.database, name.table); }
  std::deque<Table>& tables() { return tables_; }

  ActiveMapping& mapping(catalog::MappingId id) { return *by_id_.at(id); }
  std::deque<ActiveMapping>& mappings() { return mappings_; }

  bool has_mappings() const { return has_mappings_; }                // active or not
  bool has_waiting_targets() const { return has_waiting_targets_; }  // some mapping's target is yet to be created

 private:
  void load_mappings();
  void connect_foreign_keys();
  void find_descendants();

  catalog::Source source_;
  std::deque<Table> tables_;
  std::deque<ActiveMapping> mappings_;
  std::unordered_map<std::string, Table*> by_name_;
  std::unordered_map<catalog::MappingId, ActiveMapping*> by_id_;
  std::string name_buffer_;  // so that find() does not allocate
  bool has_mappings_ = false;
  bool has_waiting_targets_ = false;
};

}  // namespace cdc::dispatch
