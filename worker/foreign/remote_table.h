// What a foreign table needs to know of a MySQL table or view. It comes from SHOW COLUMNS, which asks for less than
// replication does (source/tables.h): no binlog, no key, and no privilege but SELECT on some column.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/schema/dialect.h"
#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::foreign {

struct RemoteColumn {
  std::string name;
  std::string type;  // as MySQL prints it
  std::string collation;
  bool nullable = true;
  bool may_select = true;
};

struct RemoteTable {
  schema::TableName name;
  schema::Dialect dialect;
  bool is_view = false;
  std::vector<RemoteColumn> columns;
};
RemoteTable read_remote_table(source::Connection& connection, const schema::TableName& name);

// Raises for a type that is not supported. An ENUM or SET lacks its true labels, which SHOW COLUMNS may garble.
schema::Column parse_column(const RemoteTable& table, const RemoteColumn& column);

// MySQL's estimates, for the planner.
struct RemoteSize {
  std::optional<double> rows;
  std::map<std::string, double> rows_per_value;  // for each column that leads an index
};
RemoteSize read_remote_size(source::Connection& connection, const RemoteTable& table);

}  // namespace cdc::foreign
