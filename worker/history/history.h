// Appends to `<target>_history`. A change is recorded as in peek(): +I, -U followed by +U, or -D. Keys and data are
// those of the target row, so a value that a query masks stays masked. README.md describes a record.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "worker/history/row_encoder.h"
#include "worker/pg/transaction.h"
#include "worker/store/store.h"

namespace cdc::history {

enum class HistoryOp { kInsert, kBeforeUpdate, kAfterUpdate, kDelete };

struct HistoryColumn {
  const char* name;
  Oid type;
};
// Those that are written, which `id` is not: the columns of version 0.1.0, and those that as_of and undo_sql need.
std::span<const HistoryColumn> history_columns();
std::span<const HistoryColumn> recovery_columns();
// False for a table of version 0.1.0 that has not been extended yet. It takes records, but has no track.
bool has_recovery_columns(Oid relation);

// How one mapping's rows become records. It is valid for as long as the TargetInfo of both tables.
struct Recording {
  // Raises unless the table has history's columns. `columns` and `key` describe the rows, as in TargetInfo.
  Recording(Oid history, std::span<const store::TargetColumn> columns, std::span<const std::size_t> key);

  store::TargetInfo table;
  RowEncoder data;
  std::optional<RowEncoder> key;
  int layout = 0;
  std::string source_table;      // as schema::display() gives it
  bool lacks_oldest_id = false;  // see HistoryTrack::oldest_id
  std::string last_statement;    // only the first record of a long statement holds all of its text
};

struct Record {
  HistoryOp op;
  values::Row row;
  const values::ChangeSource* change_source;
  std::int64_t step = 0;        // store::Change::step; 0 for none
  bool is_from_source = false;  // no value was taken from a target, so row.replaced is known
};

// It lives for one flush, and must be closed before the target's store, since each has pushed an active snapshot.
class History {
 public:
  History(Recording& recording, Oid writer);
  void record(const Record& record, const store::Change* change = nullptr);  // the change of a batch that it tells
  void close();

 private:
  std::string_view statement_text(const values::ChangeSource& change_source);
  std::string_view position_of(const values::ChangeSource& change_source);
  std::optional<Datum> scope_of(const values::ChangeSource& change_source);
  template <typename F>
  void as_owner(F body);

  Recording& recording_;
  const char* last_text_ = nullptr;
  std::string position_;
  std::string scope_text_;  // from which scope_ was made
  std::optional<Datum> scope_;
  bool has_recorded_ = false;
  pg::Memory memory_{"mysql_cdc history record"};
  pg::Memory scope_memory_{"mysql_cdc history scope"};
  const store::Change* current_change_ = nullptr;
  std::unique_ptr<store::Store> store_;
};

}  // namespace cdc::history
