// Translates an expression of MySQL or MariaDB, as SHOW CREATE TABLE prints it, into PostgreSQL's SQL over a target's
// columns. Each operand is typed by MySQL's rules, so the result means what the source meant:
//
//   `a` / 2              keeps its fraction, though both sides are integers
//   concat(`a`, `b`)     is NULL if either is
//   (`a` > 0) + 1        counts the condition as 0 or 1
//   `state` = 'new'      ignores case and trailing spaces if the column's collation does
//
// Whatever has no translation with the same meaning throws schema::Error, whose message is the reason as a clause, such
// as "the function soundex() has no translation". The SQL must be parsed with pg_catalog first in the search_path.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "worker/schema/dialect.h"
#include "worker/schema/table.h"

namespace cdc::translate {

// Where a source column's values are in PostgreSQL.
struct TargetColumn {
  std::string sql;       // its quoted name, or any expression that gives its value
  std::string type;      // pg_type.typname of its base type, such as "int4", "citext" or "_text"; "enum" for any enum
  std::string type_sql;  // as format_type() prints it; only for_column() and constant_for_column() need it
};

struct Context {
  const schema::Table* table = nullptr;
  schema::Dialect dialect{};
  // Nothing for a column that the target lacks.
  std::function<std::optional<TargetColumn>(const schema::Column&)> column{};
  std::string time_zone{};  // of DATETIME values, if the target has them as timestamptz
  // A division by zero raises, as it does when MySQL writes a row in its default sql_mode. Otherwise it gives NULL.
  bool strict = false;
  // SQL for a text that is the same for all texts that the collation takes as equal, trailing spaces aside. It is not
  // asked for binary collations. If unset, lower() stands in, which tells accents apart.
  std::function<std::string(const std::string& sql, const std::string& collation)> fold{};
};

struct Translation {
  std::string sql;
  bool immutable = true;   // PostgreSQL accepts it in an index or a generated column
  bool may_raise = false;  // for some values, as on an overflow or on text that is no JSON
};

// The expression's value, in the PostgreSQL type that is nearest to its MySQL type.
Translation value(std::string_view expression, const Context& context);

// A boolean that is true, false or NULL where MySQL takes the expression to be so.
Translation condition(std::string_view expression, const Context& context);

// The value that MySQL would store in `column`, in the type of its target column.
Translation for_column(std::string_view expression, const schema::Column& column, const Context& context);

// The same for a constant in the form of schema::Default::text.
Translation constant_for_column(const std::string& constant, const schema::Column& column, const Context& context);

// A value that is equal for two rows exactly if a unique key of MySQL takes the expression's values as equal.
// `prefix` is the key part's length in characters, or bytes of a binary string; 0 for the whole value.
struct KeyPart {
  Translation key;
  bool is_string = false;  // text or bytea
  bool is_binary = false;  // bytea
};
KeyPart key_part(std::string_view expression, std::uint32_t prefix, const Context& context);

bool is_binary_collation(std::string_view collation);  // it compares code points
bool ignores_trailing_spaces(std::string_view collation);

std::string text_literal(std::string_view text);  // for PostgreSQL, whatever standard_conforming_strings is

// What FLOAT(M,D) and DOUBLE(M,D) make of a number: they round its fraction to D digits. The SQL is a double precision.
std::string round_as_stored(const std::string& number, int scale);

}  // namespace cdc::translate
