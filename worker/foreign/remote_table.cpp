// A column's type is parsed only when a query needs the column, so that one unsupported type does not close the table.
#include "worker/foreign/remote_table.h"

#include <algorithm>

#include "worker/schema/statement.h"
#include "worker/source/tables.h"

namespace cdc::foreign {
namespace {

// A type that the parser takes. A view's computed column may have a size that no table's could.
std::string parsable_type(const RemoteColumn& column) {
  const std::string word = column.type.substr(0, column.type.find_first_of("( "));
  const std::string collate = column.collation.empty() ? "" : " COLLATE " + source::literal(column.collation);
  if (word == "enum" || word == "set") return word + "('')" + collate;
  if (word == "float" || word == "double") return word;
  if (word == "null") return "binary(0)";
  return word.ends_with("char") || word.ends_with("text") ? column.type + collate : column.type;
}

}  // namespace

RemoteTable read_remote_table(source::Connection& connection, const schema::TableName& name) {
  enum : std::size_t { kName = 0, kType = 1, kCollation = 2, kNull = 3, kPrivileges = 7 };
  RemoteTable table;
  table.name = name;
  table.dialect.flavor = connection.flavor();
  table.dialect.version = connection.version();
  for (const source::Row& row : connection.query("SHOW FULL COLUMNS FROM " + schema::quote(name))) {
    table.columns.push_back({row.at(kName).value_or(""), row.at(kType).value_or(""), row.at(kCollation).value_or(""),
                             row.at(kNull) == "YES", row.at(kPrivileges).value_or("").starts_with("select")});
  }
  const source::Rows kinds = connection.query(
      "SELECT table_type FROM information_schema.tables WHERE table_schema = " + source::literal(name.database) +
      " AND table_name = " + source::literal(name.table));
  // In doubt it is a view, of which less is assumed.
  table.is_view = kinds.size() != 1 || kinds[0].at(0).value_or("VIEW").ends_with("VIEW");
  return table;
}

schema::Column parse_column(const RemoteTable& table, const RemoteColumn& column) {
  const std::string definition = "CREATE TABLE t (" + schema::quote(column.name) + " " + parsable_type(column) +
                                 (column.nullable ? " NULL" : " NOT NULL") + ") ENGINE=InnoDB CHARSET=utf8mb4";
  return schema::parse_create_table(table.name, definition, table.dialect).columns.at(0);
}

RemoteSize read_remote_size(source::Connection& connection, const RemoteTable& table) {
  enum : std::size_t { kNonUnique = 1, kIndex = 2, kPlace = 3, kColumn = 4, kDistinct = 6, kType = 10 };
  constexpr double kUsualRowsPerValue = 10;
  RemoteSize size;
  // To explain a view, MySQL may have to run it.
  if (table.is_view) return size;
  const auto rows = static_cast<double>(source::estimate_rows(connection, table.name));
  size.rows = rows;
  const source::Rows parts = connection.query("SHOW INDEX FROM " + schema::quote(table.name));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const source::Row& part = parts[i];
    if (part.at(kPlace) != "1" || !part.at(kColumn) || part.at(kType) != "BTREE") continue;
    const bool is_only_part = i + 1 == parts.size() || parts[i + 1].at(kIndex) != part.at(kIndex);
    const double distinct = part.at(kDistinct) ? static_cast<double>(source::to_number(part.at(kDistinct))) : 0;
    double per_value = distinct > 0 ? std::max(1.0, rows / distinct) : kUsualRowsPerValue;
    if (is_only_part && part.at(kNonUnique) == "0") per_value = 1;
    double& least = size.rows_per_value.emplace(*part.at(kColumn), per_value).first->second;
    least = std::min(least, per_value);
  }
  return size;
}

}  // namespace cdc::foreign
