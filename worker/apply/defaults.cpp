// A column's constant default as the Value that a row would hold. Where the text does not read as one, the answer is
// "only the server can tell", which costs a read of the source and is never wrong.
#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "worker/apply/allocator.h"
#include "worker/apply/labels.h"
#include "worker/apply/times.h"
#include "worker/apply/values.h"

#include "worker/pg/compat.h"

extern "C" {
#include <arpa/inet.h>
#include <utils/builtins.h>
}

namespace cdc::apply {
namespace {

using binlog::Value;
using schema::Type;

template <typename T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

// Numbers with one character between them, then perhaps a fraction. Those that the text lacks are 0.
struct Fields {
  std::array<unsigned, 6> numbers{};
  std::uint32_t microsecond = 0;
};

std::optional<Fields> parse_fields(std::string_view text) {
  Fields fields;
  if (const std::size_t point = text.find('.'); point != std::string_view::npos) {
    std::string digits(text.substr(point + 1));
    digits.resize(6, '0');
    const auto fraction = parse_number<std::uint32_t>(digits);
    if (!fraction) return std::nullopt;
    fields.microsecond = *fraction;
    text = text.substr(0, point);
  }
  for (unsigned& number : fields.numbers) {
    const std::size_t end = text.find_first_of("-: ");
    const auto parsed = parse_number<unsigned>(text.substr(0, end));
    if (!parsed) break;
    number = *parsed;
    if (end == std::string_view::npos) return fields;
    text.remove_prefix(end + 1);
  }
  return std::nullopt;
}

std::optional<binlog::DateTime> parse_date_time(std::string_view text) {
  const std::optional<Fields> fields = parse_fields(text);
  if (!fields) return std::nullopt;
  const auto byte = [&](std::size_t i) { return static_cast<std::uint8_t>(fields->numbers[i]); };
  const auto year = static_cast<std::uint16_t>(fields->numbers[0]);
  return binlog::DateTime{year, byte(1), byte(2), byte(3), byte(4), byte(5), fields->microsecond};
}

std::optional<Value> parse_timestamp(std::string_view text) {
  const std::optional<binlog::DateTime> value = parse_date_time(text);
  if (!value) return std::nullopt;
  const std::optional<std::int64_t> time = microseconds_from_2000(*value);
  return binlog::Timestamp{time ? *time + kMicrosecondsTo2000 : 0};
}

std::optional<Value> parse_time(std::string_view text) {
  const bool negative = text.starts_with('-');
  const std::optional<Fields> fields = parse_fields(text.substr(negative ? 1 : 0));
  if (!fields) return std::nullopt;
  const std::int64_t seconds = (fields->numbers[0] * std::int64_t{60} + fields->numbers[1]) * 60 + fields->numbers[2];
  const std::int64_t time = seconds * 1'000'000 + fields->microsecond;
  return binlog::Time{negative ? -time : time};
}

std::optional<Value> parse_uuid(std::string text, binlog::Arena& arena) {
  std::erase(text, '-');
  std::array<char, 16> bytes{};
  if (text.size() != 2 * bytes.size() || text.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    return std::nullopt;
  }
  hex_decode(text.data(), text.size(), bytes.data());  // raises only for what was just ruled out
  return binlog::Bytes{keep_in(arena, {bytes.data(), bytes.size()})};
}

std::optional<Value> parse_address(const std::string& text, bool is_v6, binlog::Arena& arena) {
  std::array<char, 16> bytes{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) != 1) return std::nullopt;
  return binlog::Bytes{keep_in(arena, {bytes.data(), is_v6 ? bytes.size() : 4})};
}

std::optional<Value> parse_constant(const schema::Column& column, std::string text, binlog::Arena& arena) {
  switch (column.type) {
    case Type::kTinyInt:
    case Type::kSmallInt:
    case Type::kMediumInt:
    case Type::kInt:
    case Type::kBigInt:
      if (column.is_unsigned) return parse_number<std::uint64_t>(text);
      return parse_number<std::int64_t>(text);
    case Type::kYear:
      return parse_number<std::int64_t>(text);
    case Type::kBit:
      return parse_number<std::uint64_t>(text);
    case Type::kDecimal:
      if (text.empty() || text.find_first_not_of("-.0123456789") != std::string::npos) return std::nullopt;
      return binlog::Decimal{keep_in(arena, text)};
    case Type::kFloat:  // the server reads a double, and rounds that
      if (const auto value = parse_number<double>(text)) return static_cast<float>(*value);
      return std::nullopt;
    case Type::kDouble:
      return parse_number<double>(text);
    case Type::kDate:
    case Type::kDateTime:
      return parse_date_time(text);
    case Type::kTimestamp:
      return parse_timestamp(text);
    case Type::kTime:
      return parse_time(text);
    case Type::kChar:
    case Type::kVarChar:
    case Type::kText:
      return binlog::Utf8{keep_in(arena, text)};
    case Type::kEnum:
    case Type::kSet:
      return label_value(column, text);
    case Type::kBinary:
      text.resize(column.length, '\0');
      [[fallthrough]];
    case Type::kVarBinary:
    case Type::kBlob:
      return binlog::Bytes{keep_in(arena, text)};
    case Type::kUuid:
      return parse_uuid(text, arena);
    case Type::kInet4:
    case Type::kInet6:
      return parse_address(text, column.type == Type::kInet6, arena);
    case Type::kJson:
    case Type::kGeometry:
    case Type::kVector:
      break;
  }
  return std::nullopt;
}

// What a NOT NULL column without a default gets.
std::optional<Value> implicit_default(const schema::Column& column, binlog::Arena& arena) {
  switch (column.type) {
    case Type::kDecimal:
      return parse_constant(column, column.scale == 0 ? "0" : "0." + std::string(column.scale, '0'), arena);
    case Type::kEnum:
      return std::uint64_t{1};
    case Type::kChar:
    case Type::kVarChar:
    case Type::kText:
    case Type::kSet:
    case Type::kBinary:
    case Type::kVarBinary:
    case Type::kBlob:
      return parse_constant(column, "", arena);
    case Type::kJson:
      return binlog::JsonText{"null"};
    case Type::kUuid:
      return parse_constant(column, std::string(32, '0'), arena);
    case Type::kInet4:
      return parse_constant(column, "0.0.0.0", arena);
    case Type::kInet6:
      return parse_constant(column, "::", arena);
    default:
      return parse_constant(column, "0", arena);
  }
}

}  // namespace

std::optional<Value> constant_default(const schema::Column& column, binlog::Arena& arena) {
  if (column.auto_increment || column.generated != schema::Generated::kNo) return std::nullopt;
  switch (column.default_value.kind) {
    case schema::Default::Kind::kNone:
      return column.nullable ? binlog::Null{} : implicit_default(column, arena);
    case schema::Default::Kind::kNull:
      return binlog::Null{};
    case schema::Default::Kind::kConstant:
      return parse_constant(column, column.default_value.text, arena);
    case schema::Default::Kind::kExpression:
      break;
  }
  return std::nullopt;
}

}  // namespace cdc::apply
