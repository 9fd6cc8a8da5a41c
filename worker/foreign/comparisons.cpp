// One function for each family of types. The declared type must keep the order and equality of MySQL's values, which a
// cast to a type of the same family does: it raises rather than round.
#include "worker/foreign/comparisons.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>

#include "worker/pg/error.h"
#include "worker/schema/numbers.h"
#include "worker/schema/text.h"
#include "worker/source/fields.h"
#include "worker/values/allocator.h"
#include "worker/values/times.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type_d.h>
#include <utils/date.h>
#include <utils/lsyscache.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
}

namespace cdc::foreign {
namespace {

using schema::Type;
using Comparands = std::span<const Comparand>;
using Sql = std::optional<std::string>;

bool is_exact_number(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID; }
bool is_float(Oid type) { return type == FLOAT4OID || type == FLOAT8OID; }
bool is_moment(Oid type) { return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID; }
bool is_moment(Type type) { return type == Type::kDate || type == Type::kDateTime || type == Type::kTimestamp; }
bool is_equality(Operator op) { return op == Operator::kEqual || op == Operator::kNotEqual; }
std::string name_of(const BoundColumn& column) { return schema::quote(column.remote.name); }
int lookup_by(const BoundColumn& column, Operator op) { return op == Operator::kEqual ? column.attribute : 0; }

std::string printed(Oid type, Datum value) {
  return pg::call([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, value);
  });
}

// `operand op values`. Nothing if `write` has no literal for one of the Datums.
template <typename Write>
Sql comparison(const std::string& operand, Operator op, Comparands values, Write write) {
  constexpr std::array kSigns{" = ", " <> ", " < ", " <= ", " > ", " >= ", " LIKE "};
  assert(values.size() == 1 || (is_equality(op) && !values.empty()));
  std::string list;
  for (const Comparand& value : values) {
    const Sql literal = value.datum ? write(*value.datum) : Sql("?");
    if (!literal) return std::nullopt;
    list += (list.empty() ? "" : ", ") + *literal;
  }
  if (values.size() == 1) return operand + kSigns.at(static_cast<std::size_t>(op)) + list;
  return operand + (op == Operator::kEqual ? " IN (" : " NOT IN (") + list + ")";
}

// Exact numbers.

// A view's computed DECIMAL has more digits in a comparison than it shows.
bool holds_exact_numbers(const BoundColumn& column) {
  const Type type = column.remote.type;
  return is_exact_number(column.base_type) &&
         (schema::is_integer(type) || type == Type::kYear || (type == Type::kDecimal && !column.in_view));
}

// Only for a number that MySQL need not round to search an index with it.
Sql number_literal(const schema::Column& column, std::string text) {
  if (text.find_first_not_of("-.0123456789") != std::string::npos) return std::nullopt;  // NaN or infinite
  if (text.find('.') != std::string::npos) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  if (column.type != Type::kDecimal) {
    const bool fits = schema::parse_number<std::int64_t>(text) || schema::parse_number<std::uint64_t>(text);
    return fits ? Sql(text) : std::nullopt;
  }
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::size_t whole = point - std::min(text.find_first_not_of("-0"), point);
  const std::size_t fraction = text.size() - std::min(point + 1, text.size());
  const auto scale = static_cast<std::size_t>(column.scale);
  const bool fits = fraction <= scale && whole + scale <= column.length && !(column.is_unsigned && text[0] == '-');
  return fits ? Sql(text) : std::nullopt;
}

std::optional<Condition> compare_numbers(const BoundColumn& column, Operator op, Comparands values) {
  // Beside a YEAR, MySQL takes 70 for 1970.
  const bool is_year = column.remote.type == Type::kYear;
  const Sql sql = comparison(name_of(column) + (is_year ? " + 0" : ""), op, values, [&](Datum value) {
    return number_literal(column.remote, printed(values[0].type, value));
  });
  if (!sql) return std::nullopt;
  return Condition{*sql, true, is_year ? 0 : lookup_by(column, op)};
}

// Both servers compare as doubles, once the select expression has removed the tolerance that FLOAT(M,D) has.
std::optional<Condition> compare_floats(const BoundColumn& column, Operator op, Comparands values) {
  if (column.in_view || column.base_type != values::natural_type(column.remote).oid) return std::nullopt;
  const Sql sql = comparison(source::select_expression(column.remote), op, values, [&](Datum value) {
    const double number = values[0].type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
    // MySQL's IN may tell 0 from -0.
    const bool is_safe = std::isnormal(number) || (number == 0 && values.size() == 1);
    return is_safe ? Sql(source::value_literal(column.remote, number)) : std::nullopt;
  });
  if (!sql) return std::nullopt;
  return Condition{*sql};
}

// Dates and times.

// True unless the value is NULL, or one that the Converter replaces.
std::string is_real_date(const BoundColumn& column) {
  const std::string name = name_of(column);
  if (column.remote.type == Type::kTimestamp) return "YEAR(" + name + ") > 0";
  return "YEAR(" + name + ") > 0 AND MONTH(" + name + ") > 0 AND DAY(" + name + ") BETWEEN 1 AND DAY(LAST_DAY(" + name +
         "))";
}

bool replaces_by_null(const BoundColumn& column) { return column.remote.nullable && !column.not_null; }

// From 2000, as PostgreSQL counts. Nothing for an infinite value, or one so far off that arithmetic might overflow.
std::optional<std::int64_t> microseconds_of(Oid type, Datum value) {
  if (type == DATEOID) {
    const DateADT days = DatumGetDateADT(value);
    return values::date_at(days) ? std::optional(days * USECS_PER_DAY) : std::nullopt;
  }
  return values::date_time_at(DatumGetTimestamp(value)) ? std::optional(DatumGetTimestamp(value)) : std::nullopt;
}

// The latest value that the column can hold and that is not after `time`.
std::int64_t floor_for(const schema::Column& column, std::int64_t time) {
  std::int64_t unit = column.type == Type::kDate ? USECS_PER_DAY : USECS_PER_SEC;
  for (int digit = 0; digit < column.scale; ++digit) unit /= 10;
  return time - (time % unit + unit) % unit;
}

Sql moment_literal(const schema::Column& column, std::int64_t time) {
  const std::optional<binlog::DateTime> moment = values::date_time_at(time);
  if (!moment || (column.type == Type::kTimestamp && (moment->year <= 1970 || moment->year >= 2038))) {
    return std::nullopt;
  }
  return source::value_literal(column, *moment);
}

std::optional<Condition> compare_moments(const BoundColumn& column, Operator op, Comparands values) {
  // Where a time zone comes between the two sides, a range is widened by the largest offset that PostgreSQL allows.
  constexpr std::int64_t kLargestOffset = 7 * USECS_PER_DAY;
  const Oid type = values[0].type;
  const int zones =
      int{!column.time_zone.empty()} + int{(column.base_type == TIMESTAMPTZOID) != (type == TIMESTAMPTZOID)};
  const bool is_exact = zones == 0;
  if (!is_exact && is_equality(op)) return std::nullopt;
  const bool is_upper_bound = op == Operator::kLess || op == Operator::kLessOrEqual;
  const std::int64_t margin = zones * (is_upper_bound ? kLargestOffset : -kLargestOffset);

  // MySQL might round a bound that lies between two of the column's values, so it is moved to the earlier one.
  const std::optional<std::int64_t> bound = values[0].datum ? microseconds_of(type, *values[0].datum) : std::nullopt;
  if (!is_equality(op) && bound && floor_for(column.remote, *bound) != *bound) {
    op = is_upper_bound ? Operator::kLessOrEqual : Operator::kGreater;
  }
  const Sql sql = comparison(name_of(column), op, values, [&](Datum value) -> Sql {
    const std::optional<std::int64_t> time = microseconds_of(type, value);
    if (!time || (is_equality(op) && floor_for(column.remote, *time) != *time)) return std::nullopt;
    return moment_literal(column.remote, floor_for(column.remote, *time + margin));
  });
  if (!sql) return std::nullopt;
  if (op == Operator::kEqual) return Condition{*sql, true, column.attribute};
  if (replaces_by_null(column) || (!is_upper_bound && op != Operator::kNotEqual)) {
    return Condition{"(" + *sql + " AND " + is_real_date(column) + ")", is_exact};
  }
  // -infinity passes too.
  const std::string not_null = column.remote.nullable ? " AND " + name_of(column) + " IS NOT NULL" : "";
  return Condition{"(" + *sql + " OR (" + is_real_date(column) + ") IS NOT TRUE" + not_null + ")", is_exact};
}

// Text.

bool is_unicode(const std::string& charset) { return charset.starts_with("utf") || charset == "ucs2"; }

// Nothing if the text has a character that may stand for one that was replaced.
Sql plain_text(const BoundColumn& column, Oid type, Datum value) {
  const std::string text = printed(type, value);
  const bool may_be_replaced = text.find("\uFFFD") != std::string::npos ||
                               (column.remote.charset != "utf8mb4" && text.find('?') != std::string::npos);
  return may_be_replaced ? std::nullopt : Sql(text);
}

// A literal that equals, under the column's collation, each stored value that is converted to this text. The East Asian
// character sets have several codes for some characters.
Sql indexable_literal(const BoundColumn& column, const std::string& text) {
  const std::string& charset = column.remote.charset;
  const bool has_one_code = is_unicode(charset) || charset == "latin1" ||
                            (schema::is_ascii(text) && text.find_first_of("\\~") == std::string::npos);
  if (!has_one_code) return std::nullopt;
  const bool fits = charset == "utf8mb4" || (schema::is_ascii(text) && (charset == "utf8mb3" || charset == "latin1"));
  // A view's column may itself be a literal, whose collation would clash with ours.
  if (fits && !column.in_view) return source::literal(text);
  return "CONVERT(" + source::literal(text) + " USING " + schema::quote(charset) + ") COLLATE " +
         schema::quote(column.remote.collation);
}

// The collation's equality lets an index narrow the rows down, and a comparison of the bytes then decides.
std::optional<Condition> compare_texts(const BoundColumn& column, Operator op, Comparands values) {
  const schema::Column& remote = column.remote;
  if (remote.charset == "binary" || (!is_equality(op) && op != Operator::kLike)) return std::nullopt;
  const std::string name = name_of(column);
  const std::string bytes =
      "CAST(" + (remote.charset == "utf8mb4" ? name : "CONVERT(" + name + " USING utf8mb4)") + " AS BINARY)";
  const Sql by_bytes =
      comparison(bytes, op == Operator::kLike ? op : Operator::kEqual, values, [&](Datum value) -> Sql {
        const Sql text = plain_text(column, values[0].type, value);
        // In a pattern for bytes, "_" would match one byte and not one character.
        if (!text || (op == Operator::kLike && text->find_first_of("_\\") != std::string::npos)) return std::nullopt;
        return source::literal(*text);
      });
  if (!by_bytes) return std::nullopt;

  // An index on an ENUM or SET is searched by number, and finds only the first of two labels that are equal.
  Sql by_collation;
  if (op == Operator::kEqual && remote.type != Type::kEnum && remote.type != Type::kSet) {
    by_collation = comparison(name, op, values,
                              [&](Datum value) { return indexable_literal(column, printed(values[0].type, value)); });
  }
  // MySQL may move a condition below a view's GROUP BY, where a test of the bytes would split a group.
  if (column.in_view) return by_collation ? std::optional(Condition{*by_collation, false}) : std::nullopt;
  if (by_collation) return Condition{"(" + *by_collation + " AND " + *by_bytes + ")", true, column.attribute};
  if (op == Operator::kEqual) return Condition{*by_bytes};

  // The cast of a value over max_allowed_packet is NULL.
  if (op == Operator::kNotEqual) return Condition{"(" + name + " IS NOT NULL AND (" + *by_bytes + ") IS NOT TRUE)"};
  constexpr std::uint64_t kLongestShortText = 0xffff;
  if (remote.length > kLongestShortText) return Condition{"(" + *by_bytes + ") IS NOT FALSE", false};
  return Condition{*by_bytes};
}

// Binary strings and UUIDs.

std::optional<Condition> compare_bytes(const BoundColumn& column, Operator op, Comparands values) {
  if (op != Operator::kEqual) return std::nullopt;
  const Oid type = values[0].type;
  bool is_exact = true;
  const Sql sql = comparison(name_of(column), op, values, [&](Datum value) -> Sql {
    if (column.remote.type == Type::kUuid) return source::literal(printed(type, value));
    const std::string_view bytes =
        type == UUIDOID ? std::string_view(DatumGetPointer(value), UUID_LEN) : values::varlena_bytes(value);
    // An index on a BINARY is searched with the padded value.
    is_exact = is_exact && (column.remote.type != Type::kBinary || bytes.size() == column.remote.length);
    return source::hex_literal(bytes);
  });
  if (!sql) return std::nullopt;
  return Condition{*sql, is_exact, column.attribute};
}

}  // namespace

std::optional<Condition> compare(const BoundColumn& column, Operator op, Comparands values) {
  const Type remote = column.remote.type;
  const Oid declared = column.base_type;
  const Oid type = values[0].type;
  if (schema::has_charset(remote)) {
    const bool is_text = (declared == TEXTOID || declared == VARCHAROID) && type == TEXTOID;
    const bool is_label = declared == type && pg::call([&] { return type_is_enum(type); });
    return is_text || is_label ? compare_texts(column, op, values) : std::nullopt;
  }
  if (op == Operator::kLike) return std::nullopt;
  if (holds_exact_numbers(column) && is_exact_number(type)) return compare_numbers(column, op, values);
  if (is_float(declared) && is_float(type)) return compare_floats(column, op, values);
  if (is_moment(remote) && is_moment(declared) && is_moment(type)) return compare_moments(column, op, values);
  const bool is_binary = remote == Type::kBinary || remote == Type::kVarBinary || remote == Type::kBlob;
  if (declared == type && (type == UUIDOID ? is_binary || remote == Type::kUuid : is_binary && type == BYTEAOID)) {
    return compare_bytes(column, op, values);
  }
  return std::nullopt;
}

std::optional<Condition> test_null(const BoundColumn& column, bool is_null) {
  if (!is_moment(column.remote.type)) return Condition{name_of(column) + (is_null ? " IS NULL" : " IS NOT NULL")};
  // For a NOT NULL date, MySQL's IS NULL finds the zero date, which is -infinity here.
  if (!replaces_by_null(column)) return std::nullopt;
  return Condition{"(" + is_real_date(column) + (is_null ? ") IS NOT TRUE" : ")")};
}

std::optional<Condition> test_truth(const BoundColumn& column, bool is_true) {
  const Type remote = column.remote.type;
  if (column.base_type != BOOLOID || (!schema::is_integer(remote) && remote != Type::kBit)) return std::nullopt;
  return Condition{name_of(column) + (is_true ? " <> 0" : " = 0")};
}

std::optional<std::string> sort_key(const BoundColumn& column, bool descending, bool nulls_first) {
  if (!holds_exact_numbers(column)) return std::nullopt;
  const std::string name = name_of(column);
  const std::string key = name + (descending ? " DESC" : "");
  // To MySQL, NULL is the least value.
  if ((!column.remote.nullable && !column.in_view) || nulls_first != descending) return key;
  return name + (nulls_first ? " IS NOT NULL, " : " IS NULL, ") + key;
}

}  // namespace cdc::foreign
