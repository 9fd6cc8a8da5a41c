// The tracked tables and active mappings of one source, as the catalog has them. Pointers to them stay valid until the
// next refresh(), so whatever holds such pointers is destroyed before it and made again afterwards.
#pragma once

#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "worker/catalog/change_journal.h"
#include "worker/catalog/sources.h"
#include "worker/dispatch/table.h"

namespace cdc::dispatch {

class TableRegistry {
 public:
  explicit TableRegistry(const catalog::Source& source) : source_(source) {}
  TableRegistry(const TableRegistry&) = delete;
  TableRegistry& operator=(const TableRegistry&) = delete;

  // Loads everything the first time, and later only what this process has written to the catalog since. The tables
  // that cascading foreign keys connect with those become unplanned, and so do the tables in `replan`. Needs a
  // transaction.
  void refresh(const std::set<schema::TableName>& replan);
  // The tables whose Table::lookup is yet to be chosen, in the order of their names.
  std::vector<Table*> unplanned();
  void mark_planned() { unplanned_.clear(); }

  const catalog::Source& source() const { return source_; }

  Table* find(std::string_view database, std::string_view table);  // null if it is not tracked
  Table* find(const schema::TableName& name) { return find(name.database, name.table); }
  std::list<Table>& tables() { return tables_; }
  // Those that are not InnoDB's, or that the account may read only by column.
  const std::map<schema::TableName, Table*>& unusual_tables() const { return unusual_; }

  ActiveMapping& mapping(catalog::MappingId id) { return *by_id_.at(id); }
  std::list<ActiveMapping>& mappings() { return mappings_; }
  // Includes every active mapping that needs sync. sync::Scheduler keeps it so between two refreshes.
  std::set<catalog::MappingId>& syncing() { return syncing_; }
  bool keeps_history() const { return !with_history_.empty(); }  // some active mapping does

  bool has_mappings() const { return !table_of_.empty(); }        // active or not
  bool has_waiting_targets() const { return !waiting_.empty(); }  // some mapping's target is yet to be created

 private:
  void load_all();
  void load(const std::set<schema::TableName>& names);
  void add_table(catalog::Tracked tracked);
  void add_mappings(std::vector<catalog::Mapping> mappings);
  void remove(const schema::TableName& name);
  void unplan_connected(const std::set<schema::TableName>& names);
  bool equals_catalog();  // for an assertion

  catalog::Source source_;
  catalog::ChangeJournal journal_;
  bool is_loaded_ = false;

  std::list<Table> tables_;
  std::list<ActiveMapping> mappings_;
  std::unordered_map<std::string, std::list<Table>::iterator> by_name_;
  std::unordered_map<catalog::MappingId, std::list<ActiveMapping>::iterator> by_id_;
  std::string name_buffer_;  // so that find() does not allocate

  // So that what is made anew after each DDL statement need not pass over all tables.
  std::map<schema::TableName, Table*> unusual_;
  std::set<catalog::MappingId> syncing_;
  std::set<catalog::MappingId> with_history_;

  // These cover the mappings that are not active too.
  std::unordered_map<catalog::MappingId, schema::TableName> table_of_;
  std::multimap<schema::TableName, catalog::MappingId> mappings_of_;
  std::set<catalog::MappingId> waiting_;

  // By the parent's name, which need not be tracked.
  std::map<schema::TableName, std::set<schema::TableName>> cascading_children_;
  std::set<schema::TableName> unplanned_;
};

}  // namespace cdc::dispatch
