// Finds the records of one transaction in all histories of a source, and makes sure that they are all of it.
#pragma once

#include <list>
#include <map>
#include <set>
#include <string>

#include "worker/catalog/sources.h"
#include "worker/recovery/row_changes.h"
#include "worker/recovery/transactions.h"
#include "worker/source/connection.h"

namespace cdc::recovery {

// Raises the error of a transaction that has no exact record. `detail` and `hint` are full sentences.
[[noreturn]] void refuse_undo(const std::string& reason, const std::string& detail, const std::string& hint = {});

// A changed table, with the records from which its changes are read.
struct TableRecords {
  ChangedTable table;
  const RecordedTable* recorded = nullptr;
  int layout = 0;  // of its records
  IdRange ids;     // other shards' records may lie in between
};

class UndoTables {
 public:
  // Raises unless each table that the binlog shows as written has records that can be undone.
  UndoTables(const catalog::Source& source, const TransactionName& name);
  UndoTables(const UndoTables&) = delete;
  UndoTables& operator=(const UndoTables&) = delete;

  // Fills in the foreign keys. Only the source knows those of tables that are not mapped.
  void find_references(source::Connection& connection);
  // Raises unless a cascade by that key would be in the records.
  void require_recorded_cascade(const Reference& reference) const;
  // Whether the table's target was right before the transaction, so that values taken from it are.
  bool was_in_step(const RecordedTable& table) const;

  const Transaction& transaction() const { return transaction_; }
  const std::list<TableRecords>& tables() const { return tables_; }
  bool has_note(std::string_view note) const { return scope_.contains(std::string(note)); }  // of decode/scope.h

 private:
  void find_records(const Recorded& recorded, IdRange binlog, const std::string& gtid,
                    std::vector<TableRecords>& found);
  void choose_tables(std::vector<TableRecords> found);
  void require_usable(const TableRecords& records) const;
  bool is_harmless_gap(const RecordedTable& table, const catalog::HistorySpan& before) const;
  bool has_left_gap(const RecordedTable& table) const;  // the transaction made the table need a repair
  bool has_whole_transaction(const RecordedTable& table) const { return was_in_step(table) && !has_left_gap(table); }
  void add_reference(const schema::Table& child, const schema::ForeignKey& key);

  const catalog::Source& source_;
  Transaction transaction_;
  std::list<Recorded> histories_;
  std::set<std::string> scope_;
  std::map<schema::TableName, schema::Table> definitions_;
  std::list<TableRecords> tables_;
  std::list<Reference> references_;
};

}  // namespace cdc::recovery
