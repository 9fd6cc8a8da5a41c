// Values as MySQL's SQL. A literal is ASCII with no backslash, so it means the same under any sql_mode and in any
// client's character set. Times are in UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "worker/pg/types.h"
#include "worker/schema/table.h"

namespace cdc::recovery {

struct MySqlValue {
  std::string literal;  // empty if history does not know the value
  std::string digest;   // for a long value, its SHA-256 in hex, by which conditions compare it; else empty
  // Equal for equal values, and for text that differs only in case or trailing spaces, as keys often may.
  std::uint64_t hash = 0;

  bool is_known() const { return !literal.empty(); }
  bool is_null() const { return literal == "NULL"; }
};

MySqlValue null_value();
// From a Datum of the column's natural type. Nothing if several of MySQL's values, or none, give that Datum.
std::optional<MySqlValue> mysql_value(const schema::Column& column, Datum datum);
// Whether the Datum, or NULL, is one that can stand in for a value that PostgreSQL cannot hold.
bool may_be_replacement(const schema::Column& column, std::optional<Datum> datum);
// The empty value that a lenient session stores in an ENUM for a wrong label. Only IGNORE lets it in again.
bool is_enum_error(const schema::Column& column, const MySqlValue& value);

// Conditions. The first compares as an index does; the second tells 'a' from 'A'.
std::string is_equal_sql(const schema::Column& column, const MySqlValue& value);
std::string is_same_sql(const schema::Column& column, const MySqlValue& value);

std::string text_literal(std::string_view utf8);

}  // namespace cdc::recovery
