// Relies on a Connection's session: results are not converted, the time zone is UTC, and CHAR is not padded.
#include "worker/source/fields.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <chrono>
#include <cmath>

#include "worker/binlog/arena.h"
#include "worker/binlog/temporal.h"
#include "worker/source/connection.h"

namespace cdc::source {
namespace {

using schema::Type;
namespace chrono = std::chrono;

constexpr std::int64_t kMicroseconds = 1000000;
constexpr std::size_t kUuidSize = 16;

Error misfit(const schema::Column& column) {
  return {Error::Kind::kChanged,
          "a value of column " + schema::quote(column.name) + " is not of type " + schema::type_text(column)};
}

// Takes the numbers of one field from left to right.
class Numbers {
 public:
  Numbers(const schema::Column& column, std::string_view text) : column_(column), rest_(text) {}

  template <typename T>
  T take() {
    T number{};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) throw misfit(column_);
    rest_.remove_prefix(end - rest_.data());
    return number;
  }
  template <typename T>
  T take_after(char separator) {
    if (!skip(separator)) throw misfit(column_);
    return take<T>();
  }
  template <typename T>
  T take_last() {
    const T number = take<T>();
    if (!rest_.empty()) throw misfit(column_);
    return number;
  }
  std::uint32_t take_last_fraction() {
    if (rest_.empty()) return 0;
    if (!skip('.')) throw misfit(column_);
    std::size_t digits = rest_.size();
    auto fraction = take_last<std::uint32_t>();
    for (; digits < 6; ++digits) fraction *= 10;
    return fraction;
  }
  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

 private:
  const schema::Column& column_;
  std::string_view rest_;
};

binlog::DateTime parse_date_time(Numbers numbers) {
  binlog::DateTime value;
  value.year = numbers.take<std::uint16_t>();
  value.month = numbers.take_after<std::uint8_t>('-');
  value.day = numbers.take_after<std::uint8_t>('-');
  if (!numbers.skip(' ')) return value;
  value.hour = numbers.take<std::uint8_t>();
  value.minute = numbers.take_after<std::uint8_t>(':');
  value.second = numbers.take_after<std::uint8_t>(':');
  value.microsecond = numbers.take_last_fraction();
  return value;
}

binlog::Timestamp to_timestamp(const binlog::DateTime& at) {
  if (at.year == 0) return {};
  const chrono::sys_days date = chrono::year(at.year) / at.month / at.day;
  const auto instant = date + chrono::hours(at.hour) + chrono::minutes(at.minute) + chrono::seconds(at.second);
  return {instant.time_since_epoch().count() * kMicroseconds + at.microsecond};
}

binlog::DateTime to_date_time(binlog::Timestamp timestamp) {
  if (timestamp.microseconds == 0) return {};
  const chrono::sys_time<chrono::microseconds> instant{chrono::microseconds(timestamp.microseconds)};
  const auto midnight = chrono::floor<chrono::days>(instant);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss time(instant - midnight);
  return {static_cast<std::uint16_t>(static_cast<int>(date.year())),
          static_cast<std::uint8_t>(static_cast<unsigned>(date.month())),
          static_cast<std::uint8_t>(static_cast<unsigned>(date.day())),
          static_cast<std::uint8_t>(time.hours().count()),
          static_cast<std::uint8_t>(time.minutes().count()),
          static_cast<std::uint8_t>(time.seconds().count()),
          static_cast<std::uint32_t>(time.subseconds().count())};
}

binlog::Time parse_time(Numbers numbers) {
  const bool negative = numbers.skip('-');
  std::int64_t seconds = numbers.take<std::uint16_t>();
  seconds = seconds * 60 + numbers.take_after<std::uint8_t>(':');
  seconds = seconds * 60 + numbers.take_after<std::uint8_t>(':');
  const std::int64_t size = seconds * kMicroseconds + numbers.take_last_fraction();
  return {negative ? -size : size};
}

bool is_decimal(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](char c) { return c == '.' || (c >= '0' && c <= '9'); });
}

binlog::Decimal parse_decimal(const schema::Column& column, std::string_view text, binlog::Arena& arena) {
  if (!is_decimal(text)) throw misfit(column);
  while (text.size() > 1 && text[0] == '0' && text[1] != '.') text.remove_prefix(1);  // ZEROFILL
  return {binlog::keep_in(arena, text)};
}

std::uint64_t parse_bits(const schema::Column& column, std::string_view bytes) {
  if (bytes.size() > sizeof(std::uint64_t)) throw misfit(column);
  std::uint64_t bits = 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<unsigned char>(byte);
  return bits;
}

// MySQL 5.7 does not escape U+001F, nor the line breaks in the base64 of a binary value. Both occur only in strings.
binlog::JsonText parse_json(std::string_view text, binlog::Arena& arena) {
  if (text.find('\n') == std::string_view::npos && text.find('\x1f') == std::string_view::npos)
    return {binlog::keep_in(arena, text)};
  std::string escaped = boost::algorithm::replace_all_copy(std::string(text), "\n", "\\n");
  boost::algorithm::replace_all(escaped, "\x1f", "\\u001f");
  return {binlog::keep_in(arena, escaped)};
}

binlog::Bytes parse_hex(const schema::Column& column, std::string_view text, binlog::Arena& arena) {
  if (text.size() != 2 * (column.type == Type::kInet4 ? sizeof(in_addr) : kUuidSize)) throw misfit(column);
  return {binlog::keep_in(arena, boost::algorithm::unhex(std::string(text)))};
}

std::string date_time_literal(const schema::Column& column, const binlog::DateTime& at) {
  return literal(binlog::datetime_text(at, column.type != Type::kDate));
}

// A bare string would be compared as text.
std::string time_literal(binlog::Time time) { return "CAST(" + literal(binlog::time_text(time)) + " AS TIME(6))"; }

// With an exponent, or MySQL would read a DECIMAL.
std::string double_literal(double number) {
  if (!std::isfinite(number)) return "NULL";
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), number, std::chars_format::scientific).ptr};
}

struct LiteralWriter {
  const schema::Column& column;

  std::string operator()(binlog::Null /*null*/) const { return "NULL"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(std::uint64_t number) const { return std::to_string(number); }
  std::string operator()(float number) const { return double_literal(number); }
  std::string operator()(double number) const { return double_literal(number); }
  std::string operator()(binlog::Decimal number) const {
    if (!is_decimal(number.text)) throw misfit(column);
    return std::string(number.text);
  }
  std::string operator()(binlog::DateTime at) const { return date_time_literal(column, at); }
  std::string operator()(binlog::Timestamp at) const { return date_time_literal(column, to_date_time(at)); }
  std::string operator()(binlog::Time time) const { return time_literal(time); }
  std::string operator()(binlog::Bytes value) const {
    return (column.charset.empty() ? "" : "_" + column.charset + " ") + hex_literal(value.bytes);
  }
  std::string operator()(binlog::Utf8 value) const {
    // A plain literal takes the column's collation, but is an error if it has a character that the column cannot hold.
    const bool always_fits = column.charset.empty() || column.charset == "utf8mb4";
    return always_fits ? "_utf8mb4 " + hex_literal(value.text) : collated(column, value.text);
  }
  template <typename Other>
  std::string operator()(Other /*other*/) const {
    throw Error(Error::Kind::kInvalid, "the key lacks a value for column " + schema::quote(column.name));
  }
};

}  // namespace

std::string select_expression(const schema::Column& column) {
  const std::string name = schema::quote(column.name);
  switch (column.type) {
    case Type::kFloat:
    case Type::kDouble:
      // A FLOAT prints with six digits, and DOUBLE(M,D) with D. Adding 0 would turn -0 into 0.
      return name + " * 1e0";
    case Type::kEnum:
    case Type::kSet:
      return "CAST(" + name + " AS UNSIGNED)";
    case Type::kUuid:
    case Type::kInet4:
    case Type::kInet6:
      return "HEX(" + name + ")";
    default:
      // Any function would make a value over max_allowed_packet NULL.
      return name;
  }
}

binlog::Value parse_field(const schema::Column& column, std::string_view text, binlog::Arena& arena) {
  if (text.data() == nullptr) return binlog::Null{};
  Numbers numbers(column, text);
  switch (column.type) {
    case Type::kTinyInt:
    case Type::kSmallInt:
    case Type::kMediumInt:
    case Type::kInt:
    case Type::kBigInt:
      if (column.is_unsigned) return numbers.take_last<std::uint64_t>();
      return numbers.take_last<std::int64_t>();
    case Type::kYear:
      return numbers.take_last<std::int64_t>();
    case Type::kEnum:
    case Type::kSet:
      return numbers.take_last<std::uint64_t>();
    case Type::kDecimal:
      return parse_decimal(column, text, arena);
    case Type::kFloat:
      return static_cast<float>(numbers.take_last<double>());
    case Type::kDouble:
      return numbers.take_last<double>();
    case Type::kBit:
      return parse_bits(column, text);
    case Type::kDate:
    case Type::kDateTime:
      return parse_date_time(numbers);
    case Type::kTimestamp:
      return to_timestamp(parse_date_time(numbers));
    case Type::kTime:
      return parse_time(numbers);
    case Type::kJson:
      return parse_json(text, arena);
    case Type::kUuid:
    case Type::kInet4:
    case Type::kInet6:
      return parse_hex(column, text, arena);
    default:
      return binlog::Bytes{binlog::keep_in(arena, text)};
  }
}

std::string value_literal(const schema::Column& column, const binlog::Value& value) {
  return std::visit(LiteralWriter{column}, value);
}

std::string collated(const schema::Column& column, std::string_view utf8) {
  const std::string charset = column.charset.empty() ? "binary" : column.charset;
  return "CONVERT(_utf8mb4 " + hex_literal(utf8) + " USING " + schema::quote(charset) + ")" +
         (column.collation.empty() ? "" : " COLLATE " + schema::quote(column.collation));
}

}  // namespace cdc::source
