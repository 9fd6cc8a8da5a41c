// Requests a resync for writes that change a tracked table without a row event for it:
//
// - a write that was logged as a statement, which can reach any table through a trigger, view or stored function;
// - a write to a MERGE table, which is logged under that name but changes its underlying MyISAM tables (its parts);
// - a write to a part, which also changes what a tracked MERGE table holds.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "worker/decode/row_statement.h"
#include "worker/decode/transactions.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/schema/statement.h"
#include "worker/source/storage.h"

namespace cdc::replay {

class IndirectWrites {
 public:
  IndirectWrites(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                 std::function<source::Connection&()> connection, const schema::Dialect& server);

  // False if no MyISAM or MERGE table is tracked, so that after_rows() need not be called.
  bool watches_rows() const { return !myisam_.empty() || !merges_of_.empty(); }
  bool is_part_of_tracked_merge(std::string_view database, std::string_view table) const;

  // `end` is that of the source transaction.
  void after_statements(const decode::StatementWrites& writes, const binlog::Position& end);
  void after_rows(const decode::RowStatement& statement, const binlog::Position& end);
  void before_ddl(const schema::Statement& statement, const binlog::Position& end);
  void after_ddl(const schema::Statement& statement, const binlog::Position& end);

 private:
  const source::Storage& storage(const schema::TableName& name);
  bool may_be_merge(const schema::TableName& name);
  void resync_part(const schema::TableName& part, const schema::TableName& merge, const binlog::Position& end);
  void resync_merges_of(const schema::TableName& part, const binlog::Position& end);

  dispatch::TableRegistry& registry_;
  dispatch::RepairQueue& repairs_;
  std::function<source::Connection&()> connection_;
  const schema::Dialect& server_;
  std::vector<dispatch::Table*> myisam_;
  std::multimap<schema::TableName, dispatch::Table*> merges_of_;  // the tracked MERGE tables, by each of their parts
  std::map<schema::TableName, source::Storage> storage_;          // a cache of the source's answers; DDL clears it
};

}  // namespace cdc::replay
