// The tables that a source has, and their definitions.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/schema/clauses.h"
#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::source {

bool is_system_database(std::string_view name);
// The database's present default character set. Nothing if there is no such database.
std::optional<schema::Charset> database_charset(Connection& connection, std::string_view database);

// Those that the account can see, sorted. The server's own databases are left out.
std::vector<std::string> list_databases(Connection& connection);
std::vector<std::string> list_tables(Connection& connection, std::string_view database);  // no views or sequences

struct TableAt {
  schema::Table table;        // named as the binlog names it
  binlog::Position position;  // the definition holds here: all DDL before is in it, and none after
};

// Nothing if there is no such base table. A label of an ENUM or SET that the server would not reveal is
// kUnknownLabel; a default that it would not reveal is of kind kExpression.
std::optional<TableAt> read_table(Connection& connection, const schema::TableName& name);

inline constexpr std::string_view kUnknownLabel = "\xEF\xBF\xBF";  // U+FFFF, which is no character

// One for each name. Trouble with one table, such as a missing privilege, does not hold up the others.
struct TableResult {
  std::optional<TableAt> found;
  std::optional<Error> error;  // neither: the table does not exist
};
std::vector<TableResult> read_tables(Connection& connection, std::span<const schema::TableName> names);

// The columns on which the account has some privilege, by their position from 0.
std::map<std::size_t, std::string> visible_columns(Connection& connection, const schema::TableName& name);

// From the server's statistics, so it can be far off.
std::uint64_t estimate_rows(Connection& connection, const schema::TableName& name);

}  // namespace cdc::source
