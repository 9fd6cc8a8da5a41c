// MariaDB does not show a table's foreign keys to an account with grants by column only, so their cascades cannot be
// followed. Instead the table resyncs after each statement that may have cascaded into it.
//
// The binlog tells which those are. A statement locks the tables that it can cascade into, at any depth, and logs a
// table map for each, with no row events. A table that the statement also writes itself is mapped twice.
//
// There is one exception. If ON DELETE SET NULL changes a column that another key refers to with ON UPDATE CASCADE,
// that key's table gets the NULL but no table map. So a table with an indexed nullable column (may_inherit_null)
// resyncs after every DELETE that can cascade anywhere.
#pragma once

#include <cstdint>
#include <vector>

#include "worker/binlog/event.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/dispatch/table_registry.h"

namespace cdc::replay {

class HiddenCascades {
 public:
  HiddenCascades(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs);

  // Whether the events of tables that are not tracked must be passed in too.
  bool needs_all_tables() const { return !inheriting_null_.empty(); }

  // `table` is null if it is not tracked.
  void note_map(std::uint64_t table_id, dispatch::Table* table) {
    if (is_needed_) opened_.push_back({table_id, table});
  }
  // `end` is that of the source transaction.
  void note_rows(const binlog::Rows& rows, const binlog::Position& end) {
    if (is_needed_) take(rows, end);
  }

 private:
  struct OpenedTable {
    std::uint64_t table_id;
    dispatch::Table* table;
    bool has_rows = false;
  };

  void take(const binlog::Rows& rows, const binlog::Position& end);
  void resync(dispatch::Table& table, const binlog::Position& end);

  dispatch::RepairQueue& repairs_;
  bool is_needed_ = false;  // some tracked table has hidden foreign keys
  std::vector<dispatch::Table*> inheriting_null_;

  // Of the current statement.
  std::vector<OpenedTable> opened_;
  bool has_deletes_ = false;
  bool has_updates_ = false;
};

}  // namespace cdc::replay
