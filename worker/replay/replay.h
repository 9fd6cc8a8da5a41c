// Applies whole source transactions inside the worker's PostgreSQL transaction: their rows and their DDL. For whatever
// cannot be replayed it requests a resync. It never commits; Session does.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "worker/ddl/follow.h"
#include "worker/ddl/lookahead.h"
#include "worker/decode/transactions.h"
#include "worker/replay/history_coverage.h"
#include "worker/replay/prepared_transactions.h"
#include "worker/replay/row_events.h"
#include "worker/sync/scheduler.h"

namespace cdc::replay {

// Thrown at a schema change under on_ddl = 'stop'. Nothing of its transaction has been applied.
struct PauseForDdl {
  std::string statement;
};

class Replay {
 public:
  // `server` is the source's identity. Call load() before anything else but reread().
  Replay(const catalog::Source& source, std::string server, schema::Dialect dialect, sync::SourceAccess access);
  ~Replay();

  // Loads the tables and mappings from the catalog, in a transaction. False if targets or shadow key tables are still
  // missing: commit, and call it again.
  bool load();
  bool is_complete() const { return is_complete_; }
  bool has_followed_ddl() const { return has_followed_ddl_; }  // in the last transaction
  bool keeps_history() const { return keeps_history_; }
  dispatch::TableRegistry& registry();
  dispatch::Dispatcher& dispatcher();
  sync::Scheduler& scheduler();

  bool wants(std::string_view database, std::string_view table);
  // False for a source transaction that concerns no target, for which no PostgreSQL transaction need be started.
  bool concerns(const decode::Transaction& transaction) const;
  // With `leaves_rows_to_copy` it takes just the transaction's DDL, and has the tables with rows after that copied.
  void apply(decode::Transaction& transaction, const binlog::Format& format, const binlog::Position& end,
             bool leaves_rows_to_copy);

  // For every transaction, also one that concerns no target.
  void note_commit(const decode::Transaction& transaction);

  // The steps of Session::commit.
  void flush();                 // writes all batched changes to the targets
  void save_repair_requests();  // stores the resyncs and refetches that were requested, and the progress of scans
  void update_history_spans(const binlog::Position& applied);
  bool has_spans_to_open() const { return coverage_.has_work(); }  // a further commit goes on with them

  // Reads the tables' current definitions from the source, and resyncs them. No names means all tables. Call load()
  // afterwards.
  void reread(const std::vector<schema::TableName>& names, const binlog::Position& position, const std::string& reason);
  // Completes the definitions that version 0.1.0 stored. Before load().
  void check_old_definitions(const binlog::Position& position);
  // Soft-deletes the rows that `ignore` kept of tables dropped on the source, where the mode has since become `soft`.
  void mark_dropped(const binlog::Position& position);

 private:
  struct Loaded;

  void apply_events(const decode::Transaction& transaction, const binlog::Format& format, const binlog::Position& end,
                    bool leaves_rows_to_copy);
  void apply_statement(const binlog::Query& query, const binlog::Header& header, const binlog::Format& format,
                       const values::ChangeSource& change_source, const binlog::Position& end);
  ddl::Context context_at(const binlog::Position& position, const values::ChangeSource& change_source);
  dispatch::RepairQueue& repairs();
  void unload();

  const catalog::Source& source_;
  std::string server_;
  schema::Dialect dialect_;
  sync::SourceAccess access_;
  PreparedTransactions prepared_;
  ddl::Lookahead lookahead_;
  cascade::KeyRaces races_;
  HistoryCoverage coverage_;
  cascade::Spellings spellings_;
  dispatch::TableRegistry registry_;
  std::unique_ptr<Loaded> loaded_;
  bool is_complete_ = false;
  bool has_followed_ddl_ = false;
  bool keeps_history_ = false;
};

}  // namespace cdc::replay
