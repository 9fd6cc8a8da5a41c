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

#include <vector>

#include "worker/decode/row_statement.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/dispatch/table_registry.h"

namespace cdc::replay {

class HiddenCascades {
 public:
  HiddenCascades(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs);

  // Whether the events of tables that are not tracked must be passed in too.
  bool needs_all_tables() const { return !inheriting_null_.empty(); }
  // False if no tracked table has hidden foreign keys, so that after_rows() need not be called.
  bool watches_rows() const { return watches_rows_; }

  // `end` is that of the source transaction.
  void after_rows(const decode::RowStatement& statement, const binlog::Position& end);

 private:
  void resync(dispatch::Table& table, const binlog::Position& end);

  dispatch::TableRegistry& registry_;
  dispatch::RepairQueue& repairs_;
  bool watches_rows_ = false;
  std::vector<dispatch::Table*> inheriting_null_;
};

}  // namespace cdc::replay
