// MariaDB can be made to turn any number into its label. MySQL shows a label only in a row that has it.
#include "worker/source/labels.h"

#include <boost/algorithm/string/split.hpp>
#include <map>

#include "worker/source/tables.h"

namespace cdc::source {
namespace {

constexpr unsigned kTimeLimitReached = 3024;

bool may_be_garbled(const schema::Column& column, std::string_view text) {
  const std::string& charset = column.charset;
  const bool wide = charset == "utf8mb4" || charset.starts_with("utf16") || charset == "utf32" || charset == "gb18030";
  return wide && text.find('?') != std::string_view::npos;
}

std::string as_utf8(const std::string& expression) { return "CONVERT(" + expression + " USING utf8mb4)"; }

// A row of NULLs with the table's types, whether or not it has rows.
std::string null_row(const schema::Table& table) {
  return " FROM (SELECT 1) AS one LEFT JOIN " + schema::quote(table.name) + " AS t ON FALSE";
}

// Gives pairs of a value's number and its text.
std::string label_query(const Connection& connection, const schema::Table& table, const schema::Column& column,
                        const std::vector<std::size_t>& wanted) {
  const bool is_set = column.type == schema::Type::kSet;
  const std::string name = schema::quote(column.name);
  std::string numbers;
  std::uint64_t mask = 0;
  for (const std::size_t i : wanted) {
    if (is_set) mask |= std::uint64_t{1} << i;
    numbers += (numbers.empty() ? "" : ",") + std::to_string(i + 1);
  }
  if (connection.flavor() == schema::Flavor::kMariaDb) {
    // A recursive query's columns have the types of its first part, so the numbers are stored into an ENUM.
    return "SET STATEMENT max_recursive_iterations = 65536 FOR WITH RECURSIVE labels (n, v) AS (SELECT "
           "CAST(0 AS SIGNED), t." +
           name + null_row(table) + " UNION ALL SELECT n + 1, " + (is_set ? "1 << n" : "n + 1") +
           " FROM labels WHERE n < " + std::to_string(wanted.back() + 1) + ") SELECT CAST(v AS UNSIGNED), " +
           as_utf8("v") + " FROM labels WHERE n IN (" + numbers + ")";
  }
  const std::string number = "CAST(" + name + " AS UNSIGNED)";
  return "SELECT /*+ MAX_EXECUTION_TIME(20000) */ DISTINCT " + number + ", " + as_utf8(name) + " FROM " +
         schema::quote(table.name) + " WHERE " + number +
         (is_set ? " & " + std::to_string(mask) + " LIMIT 10000"
                 : " IN (" + numbers + ") LIMIT " + std::to_string(wanted.size()));
}

void reveal_labels(Connection& connection, const schema::Table& table, schema::Column& column) {
  std::vector<std::size_t> wanted;
  for (std::size_t i = 0; i < column.labels.size(); ++i) {
    if (may_be_garbled(column, column.labels[i])) wanted.push_back(i);
  }
  if (wanted.empty()) return;

  std::map<std::size_t, std::string> found;
  try {
    connection.for_each_row(label_query(connection, table, column, wanted), [&](RawRow row) {
      const std::uint64_t number = to_number(std::string(row[0]));
      if (column.type == schema::Type::kEnum) {
        found[number - 1] = row[1];
        return;
      }
      // A SET's labels hold no comma.
      std::vector<std::string> members;
      boost::split(members, row[1], [](char c) { return c == ','; });
      auto member = members.begin();
      for (std::size_t bit = 0; bit < 64 && member != members.end(); ++bit) {
        if ((number >> bit & 1) != 0) found[bit] = *member++;
      }
    });
  } catch (const Error& error) {
    if (error.code() != kTimeLimitReached) throw;
  }
  for (const std::size_t i : wanted) column.labels[i] = found.contains(i) ? found[i] : std::string(kUnknownLabel);
}

// The text as SHOW CREATE TABLE prints it.
std::string as_shown(std::string_view utf8) {
  std::string shown;
  for (std::size_t i = 0; i < utf8.size(); ++i) {
    const bool four_bytes = static_cast<unsigned char>(utf8[i]) >= 0xF0;
    shown += four_bytes ? '?' : utf8[i];
    if (four_bytes) i += 3;
  }
  return shown;
}

// Without a real row, the default of a NOT NULL column shows as NULL.
std::optional<std::string> select_default(Connection& connection, const schema::Table& table,
                                          const std::string& expression) {
  std::optional<std::string> text = connection.query_value("SELECT " + expression + null_row(table));
  if (text) return text;
  return connection.query_value("SELECT " + expression + " FROM " + schema::quote(table.name) + " AS t LIMIT 1");
}

// SHOW CREATE TABLE rounds a FLOAT's default to six digits.
void reveal_float_default(Connection& connection, const schema::Table& table, schema::Column& column) {
  schema::Default& value = column.default_value;
  const bool is_rounded = column.type == schema::Type::kFloat && column.length == 0 && value.text != "0";
  if (!is_rounded || value.kind != schema::Default::Kind::kConstant) return;
  const auto exact = select_default(connection, table, "DEFAULT(t." + schema::quote(column.name) + ") * 1e0");
  if (!exact) {
    value.kind = schema::Default::Kind::kExpression;
  } else if (static_cast<float>(std::stod(*exact)) != static_cast<float>(std::stod(value.text))) {
    value.text = *exact;
  }
}

// The parser takes a default that may be garbled for an expression. It is a constant if the server's value would print
// as it.
void reveal_default(Connection& connection, const schema::Table& table, schema::Column& column) {
  schema::Default& value = column.default_value;
  if (value.kind != schema::Default::Kind::kExpression || !may_be_garbled(column, value.text)) return;
  try {
    const auto text = select_default(connection, table, as_utf8("DEFAULT(t." + schema::quote(column.name) + ")"));
    if (text && as_shown(*text) == value.text) value = {schema::Default::Kind::kConstant, *text};
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kRefused) throw;  // MySQL refuses DEFAULT() of a true expression
  }
}

}  // namespace

void reveal_labels_and_defaults(Connection& connection, schema::Table& table) {
  for (schema::Column& column : table.columns) {
    try {
      reveal_labels(connection, table, column);
      reveal_default(connection, table, column);
      reveal_float_default(connection, table, column);
    } catch (const Error& error) {
      // No grant covers the column, so no mapping can copy it.
      if (error.code() != kColumnAccessDenied) throw;
    }
  }
}

}  // namespace cdc::source
