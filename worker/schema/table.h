// MySQL's model of one table: what is needed to decode its rows, find them by key and follow its foreign keys.
// Names and labels are UTF-8.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cdc::schema {

enum class Flavor { kMySql, kMariaDb };

struct TableName {
  std::string database;
  std::string table;
  auto operator<=>(const TableName&) const = default;
};

enum class Type {
  kTinyInt,
  kSmallInt,
  kMediumInt,
  kInt,
  kBigInt,
  kYear,
  kDecimal,
  kFloat,
  kDouble,
  kBit,
  kDate,
  kDateTime,
  kTimestamp,
  kTime,
  kChar,
  kVarChar,
  kText,
  kEnum,
  kSet,
  kBinary,
  kVarBinary,
  kBlob,
  kJson,
  kGeometry,
  kUuid,
  kInet4,
  kInet6,
  kVector,
};

struct Default {
  enum class Kind { kNone, kNull, kConstant, kExpression };
  Kind kind = Kind::kNone;
  // A constant as SELECT would show it (raw bytes for a binary type, a decimal number for BIT), or the expression.
  std::string text;
  bool operator==(const Default&) const = default;
};

// Text that is passed on, and has no bearing on rows. All remarks compare equal, so that a definition that was derived
// from a statement is not taken for wrong because the server words or shortens one differently.
struct Remark {
  std::string text;
  bool operator==(const Remark& /*other*/) const { return true; }
};

enum class Generated { kNo, kVirtual, kStored };

struct Column {
  std::string name;
  Type type = Type::kInt;
  // Characters or bytes of a string, the most bytes of a TEXT or BLOB, digits of a DECIMAL, bits of a BIT.
  // 1 for TINYINT(1), M for FLOAT(M,D), the elements of a VECTOR, and else 0.
  std::uint64_t length = 0;
  int scale = 0;  // digits after the point, for DECIMAL and for seconds
  bool is_unsigned = false;
  bool nullable = true;
  std::string charset;    // lower case, and utf8mb3 for utf8; empty unless the type is text, ENUM or SET
  std::string collation;  // spelled out, since a character set's default differs by server, version and session
  std::vector<std::string> labels;
  Default default_value;
  Generated generated = Generated::kNo;
  bool auto_increment = false;
  bool invisible = false;
  bool compressed = false;
  bool is_json = false;  // MariaDB's JSON: a LONGTEXT whose own CHECK is json_valid() of it
  Remark comment{};
  bool operator==(const Column&) const = default;
};

struct IndexPart {
  std::string column;        // empty for an expression
  std::uint32_t prefix = 0;  // 0 for the whole column
  bool descending = false;
  Remark expression{};  // in its parentheses; empty if version 0.1.0 stored the definition
  bool operator==(const IndexPart&) const = default;
};

struct Index {
  enum class Kind { kPrimary, kUnique, kPlain, kFullText, kSpatial };
  std::string name;
  Kind kind = Kind::kPlain;
  std::vector<IndexPart> parts;
  bool hashed = false;  // MariaDB's long unique key, which is kept in a hidden column and gives no order
  bool operator==(const Index&) const = default;
};

enum class Action { kRestrict, kCascade, kSetNull };

struct ForeignKey {
  std::string name;
  std::vector<std::string> columns;
  TableName parent;
  std::vector<std::string> parent_columns;
  Action on_delete = Action::kRestrict;
  Action on_update = Action::kRestrict;
  // MySQL 8 may not be enforcing it, though SHOW CREATE TABLE lists it; see ddl/guesses.cpp. Only a resync can tell
  // whether it cascaded.
  bool unreliable = false;
  bool cascades() const { return on_delete != Action::kRestrict || on_update != Action::kRestrict; }
  bool operator==(const ForeignKey&) const = default;
};

// What is missing from a definition that was read by an account with grants by column only (source/column_grants.h).
// A column on which the account has no privilege is "denied": it is in row events, but not in Table::columns.
struct ColumnGrants {
  std::string account;                 // as GRANT takes it, for hints
  std::vector<std::size_t> positions;  // of each of Table::columns in a row event, ascending from 0
  bool has_denied_columns = false;
  // With denied columns, only a table map tells how many columns there are in all. 0 until one has been seen.
  std::size_t logged_columns = 0;
  // On MariaDB: Table::foreign_keys is empty whatever the table has. See replay/hidden_cascades.h.
  bool hides_foreign_keys = false;
  bool may_inherit_null = false;  // and a nullable column is indexed, so ON UPDATE CASCADE may set it to NULL
  bool operator==(const ColumnGrants&) const = default;
};

struct Table {
  TableName name;
  std::vector<Column> columns;  // those that SELECT can name; a row event may have hidden ones after them
  std::vector<Index> indexes;
  std::vector<ForeignKey> foreign_keys;
  std::string charset;
  std::string collation;
  std::string engine;                           // lower case
  std::optional<ColumnGrants> column_grants{};  // unset if the definition is complete
  Remark comment{};
  bool operator==(const Table&) const = default;
};

inline bool has_denied_columns(const Table& table) {
  return table.column_grants && table.column_grants->has_denied_columns;
}

// The index in Table::columns. Ignores case, as MySQL does for column names.
std::optional<std::size_t> find_column(const Table& table, std::string_view name);

// The index that identifies a row: the primary key, else the first unique key of NOT NULL columns. Null if none.
const Index* key_index(const Table& table);
std::vector<std::size_t> key_columns(const Table& table);

// How many columns a row event has after those of the table: one for each indexed expression and hashed key.
std::size_t hidden_columns(const Table& table);

bool is_integer(Type type);  // TINYINT to BIGINT
bool has_charset(Type type);
std::string type_text(const Column& column);  // such as "varchar(20)" or "int unsigned"

std::string quote(std::string_view identifier);  // always in backticks
std::string quote(const TableName& name);
std::string display(const TableName& name);                        // db.table, with backticks only where needed
std::optional<TableName> parse_table_name(std::string_view text);  // the inverse of display

// The form in which a definition is stored. restore(name, render(table)) equals the table.
std::string render(const Table& table);
Table restore(const TableName& name, std::string_view definition);

}  // namespace cdc::schema
