// Which definition each table had at each position in a range of the binlog.
//
// DDL divides a table's history into periods. A period's definition is known if one was read during it (an anchor), or
// if it follows from the statement that began the period. Otherwise it is unknown, and no other definition is tried: a
// table map would not reveal that two columns of one type were swapped.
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

  // Records that the table had this definition at some position from `earliest` to `latest`. It is used once the
  // history has advanced to `latest`, unless DDL on the table lies between the two.
  void anchor(schema::Table table, const binlog::Position& earliest, const binlog::Position& latest);

  // Call these three in binlog order, with the end of the event's transaction. A statement `is_uncertain` if it may
  // have been carried out only in part, or on a temporary table.
  void take_statement(const binlog::LoggedStatement& logged, bool is_uncertain, const binlog::Position& end);
  void take_rows(const schema::TableName& name, const binlog::Position& end);
  void advance_to(const binlog::Position& position);  // all statements up to there have been taken

  // The current names of the tables that have row events after `position`, in their current period.
  std::vector<schema::TableName> written_since(const binlog::Position& position) const;

  // The definition for rows whose transaction ends at `end`. Null if it is not known.
  const schema::Table* find(const schema::TableName& name, const binlog::Position& end) const;

 private:
  struct Period {
    std::optional<schema::Table> table;
    // Not null if `table` was derived on the assumption that its database had the default character set that it has
    // now. Later DDL on that database sets the flag, which makes the definition unknown.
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
  void create(const schema::CreateTable& statement, const schema::Dialect& dialect, bool is_uncertain);
  void alter(const schema::AlterTable& statement, const schema::Dialect& dialect, bool is_uncertain);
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
