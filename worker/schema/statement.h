// Says what the statement in a binlog's query event is. Whatever is not understood is Unreadable, never Harmless.
// Table names come qualified, and in lower case where the server folds them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "worker/schema/clauses.h"
#include "worker/schema/dialect.h"
#include "worker/schema/table.h"

namespace cdc::schema {

struct Begin {};
struct Commit {};
struct Rollback {};
// Both names are folded to lower case, since MySQL compares them so.
struct Savepoint {
  std::string name;
};
struct RollbackTo {
  std::string name;
};
struct Xa {
  enum class Verb { kStart, kEnd, kPrepare, kCommit, kRollback };
  Verb verb = Verb::kStart;
  std::string xid;  // X'6731',X'',1 with the hexadecimal digits in lower case
  bool one_phase = false;
};
// A change of rows that was logged as a statement. Through triggers and functions it may reach any table.
struct Write {};
// Changes neither the definition nor the rows of any base table.
struct Harmless {};

struct CreateTable {
  TableName name;
  Clauses clauses;
  std::optional<TableName> like;
  bool or_replace = false;
  bool if_not_exists = false;
  // Logged with its SELECT: columns are missing from the clauses, no row events follow, and it is also a Write.
  bool as_select = false;
  bool starts_transaction = false;  // its rows follow as row events, in the same transaction
};
// Also CREATE INDEX and DROP INDEX.
struct AlterTable {
  TableName name;
  Clauses clauses;
  std::optional<TableName> new_name;
  bool changes_rows = false;       // rows came or went without row events, as by DROP PARTITION
  std::optional<TableName> other;  // the table that gave or took the rows of a partition
  // Before MySQL 8 and on MariaDB, foreign keys do not follow a table that is renamed while it is copied.
  enum class Method { kServersChoice, kCopy, kRenameOnly };
  Method method = Method::kServersChoice;
};
struct RenameTables {
  struct Step {
    TableName from;
    TableName to;
  };
  std::vector<Step> steps;  // one after the other
};
struct DropTables {
  std::vector<TableName> names;
};
struct TruncateTable {
  TableName name;
};
struct DropDatabase {
  std::string name;
};
struct CreateDatabase {
  std::string name;
  Charset charset;
  bool or_replace = false;  // drops its tables
  bool if_not_exists = false;
};
struct AlterDatabase {
  std::string name;
  Charset charset;
};
struct Unreadable {
  std::string reason;
  std::vector<TableName> tables;  // every identifier in the text, taken as a table's name
};

using Statement =
    std::variant<Begin, Commit, Rollback, Savepoint, RollbackTo, Xa, Write, Harmless, CreateTable, AlterTable,
                 RenameTables, DropTables, TruncateTable, DropDatabase, CreateDatabase, AlterDatabase, Unreadable>;

// Accepts any input and never throws Error: what it cannot parse is Unreadable.
Statement parse_statement(std::string_view utf8_sql, const Dialect& dialect);

// Reads what SHOW CREATE TABLE printed in a session whose time zone is UTC. Throws Error, also for a table that
// cannot be replicated: a view, a sequence or a system-versioned table.
Table parse_create_table(const TableName& name, std::string_view show_create_text, const Dialect& dialect);

}  // namespace cdc::schema
