// Which definition each table had at each place in a stretch of the binlog.
//
// DDL cuts a table's past into periods. A period's definition is known if one was read during it, or follows from the
// statement that began it. Otherwise it is not known, and no other stands in: a table map does not show two columns of
// one type swapped.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/decode/transactions.h"
#include "worker/schema/alter.h"

namespace cdc::inspect {

class SchemaHistory {
 public:
  using DatabaseCharset = std::function<std::optional<schema::Charset>(const std::string& database)>;
  // `present_charset` gives a database's default as it is now.
  SchemaHistory(binlog::Position start, DatabaseCharset present_charset);

  // The table had this definition at some moment from `earliest` to `latest`, which the timeline has not yet passed.
  void anchor(schema::Table table, const binlog::Position& earliest, const binlog::Position& latest);

  // These three are called in the binlog's order, with the end of the event's transaction. A `doubtful` statement may
  // have been carried out only in part, or on a temporary table.
  void take_statement(const binlog::LoggedStatement& logged, bool doubtful, const binlog::Position& end);
  void take_rows(const schema::TableName& name, const binlog::Position& end);
  void pass(const binlog::Position& position);  // all statements up to there are taken

  // The present names of the tables that have had rows after `position`, in the period that still lasts.
  std::vector<schema::TableName> written_since(const binlog::Position& position) const;

  // For rows whose transaction ends there. Null if it is not known.
  const schema::Table* find(const schema::TableName& name, const binlog::Position& end) const;

 private:
  struct Period {
    std::optional<schema::Table> table;
    // Set if `table` rests on a database's present character set; it turns true at DDL on that database.
    std::shared_ptr<bool> refuted;
    binlog::Position last_rows;
    const schema::Table* known() const { return table && !(refuted && *refuted) ? &*table : nullptr; }
  };
  using PeriodPtr = std::shared_ptr<Period>;
  struct Entry {
    binlog::Position from;
    PeriodPtr period;
  };
  struct Anchor {
    schema::Table table;
    binlog::Position earliest;
  };

  Entry& current(const schema::TableName& name);
  void begin(const schema::TableName& name, PeriodPtr period = std::make_shared<Period>());
  void rename(const schema::TableName& from, const schema::TableName& to);
  void create(const schema::CreateTable& statement, const schema::Dialect& dialect, bool doubtful);
  void alter(const schema::AlterTable& statement, const schema::Dialect& dialect, bool doubtful);
  void change_database(const std::string& database, bool drops_tables);
  schema::SessionSettings session(const schema::Dialect& dialect, const std::string& database, Period& period);

  binlog::Position start_;
  binlog::Position now_;
  DatabaseCharset present_charset_;
  std::map<schema::TableName, std::vector<Entry>> entries_;
  std::multimap<binlog::Position, Anchor> anchors_;
  std::map<std::string, std::shared_ptr<bool>> assumptions_;  // by database
};

}  // namespace cdc::inspect
