// Appends to `<target>_history`. A change is recorded as in peek(): +I, -U followed by +U, or -D. Keys and data are
// those of the target row, so a value that a query masks stays masked. A History lives for one flush, and must be
// closed before the target's store, since each has pushed an active snapshot.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "worker/pg/transaction.h"
#include "worker/store/store.h"

namespace cdc::history {

enum class HistoryOp { kInsert, kBeforeUpdate, kAfterUpdate, kDelete };

struct HistoryColumn {
  const char* name;
  Oid type;
};
std::span<const HistoryColumn> history_columns();  // those that are written, which `id` is not

// Raises unless the table has history's columns.
store::TargetInfo inspect_history(Oid relation);

class History {
 public:
  // `last_statement` must persist between flushes: only the first record of a long statement holds all of its text.
  History(const store::TargetInfo& table, const store::TargetInfo& target, Oid writer, std::string& last_statement);
  void record(HistoryOp op, const values::Row& row, const values::ChangeSource& change_source);
  void close();

 private:
  std::string_view statement_text(const values::ChangeSource& change_source);
  template <typename F>
  void as_owner(F body);

  const store::TargetInfo& table_;
  const store::TargetInfo& target_;
  std::string& last_statement_;
  const char* last_text_ = nullptr;
  std::vector<std::string> names_;
  std::vector<Oid> types_;
  pg::Memory memory_{"mysql_cdc history record"};
  const store::Change* current_change_ = nullptr;
  std::unique_ptr<store::Store> store_;
};

}  // namespace cdc::history
