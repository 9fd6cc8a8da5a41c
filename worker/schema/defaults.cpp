// Parses a default's literal for each type. One that the server would have altered gets no value.
#include "worker/schema/defaults.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "worker/schema/charsets.h"
#include "worker/schema/numbers.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

using Text = std::optional<std::string>;
using LiteralKind = Literal::Kind;

constexpr std::string_view kZeroDateTime = "0000-00-00 00:00:00";

// In a pattern, 9 stands for any digit and f for any hexadecimal one.
bool matches_pattern(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](char c, char wanted) {
    const bool digit = c >= '0' && c <= '9';
    return wanted == '9' ? digit : wanted == 'f' ? digit || (c >= 'a' && c <= 'f') : c == wanted;
  });
}

bool all_digits(std::string_view text) { return text.find_first_not_of("0123456789") == std::string_view::npos; }

// Splits off what follows the point, and gives it back with exactly `scale` digits.
Text take_fraction(std::string_view& text, int scale) {
  const std::size_t point = std::min(text.find('.'), text.size());
  std::string digits(text.substr(std::min(point + 1, text.size())));
  text = text.substr(0, point);
  const auto kept = static_cast<std::size_t>(scale);
  if (!all_digits(digits) || digits.find_first_not_of('0', kept) != std::string::npos) return std::nullopt;
  digits.resize(kept, '0');
  return kept == 0 ? "" : '.' + digits;
}

Text exact_number(std::string_view text, int scale) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  const Text fraction = take_fraction(text, scale);
  if (!fraction || !all_digits(text)) return std::nullopt;
  text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
  const std::string digits = (text.empty() ? "0" : std::string(text)) + *fraction;
  return negative && digits.find_first_not_of("0.") != std::string::npos ? '-' + digits : digits;
}

Text real_number(const Column& column, std::string_view text) {
  if (column.length != 0) return exact_number(text, column.scale);
  const auto value = parse_number<double>(text);
  if (!value) return std::nullopt;
  std::array<char, 32> digits{};
  return std::string(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), *value).ptr);
}

Text bits(const Literal& literal) {
  if (literal.kind == LiteralKind::kNumber) return exact_number(literal.text, 0);
  if (literal.kind != LiteralKind::kBytes || literal.text.size() > sizeof(std::uint64_t)) return std::nullopt;
  std::uint64_t value = 0;
  for (const char byte : literal.text) value = value << 8 | static_cast<unsigned char>(byte);
  return std::to_string(value);
}

Text date_time(const Column& column, std::string_view text, const SessionSettings& session) {
  if (text == "0") text = kZeroDateTime;
  const Text fraction = take_fraction(text, column.scale);
  Text whole = std::string(text) + (matches_pattern(text, "9999-99-99") ? " 00:00:00" : "");
  if (!fraction || !matches_pattern(*whole, "9999-99-99 99:99:99")) return std::nullopt;
  if (column.type == Type::kDate) return whole->ends_with("00:00:00") ? Text(whole->substr(0, 10)) : std::nullopt;
  if (column.type == Type::kTimestamp && *whole != kZeroDateTime && session.to_utc) {
    whole = session.to_utc(*whole);
  }
  return whole ? Text(*whole + *fraction) : std::nullopt;
}

Text time_of_day(std::string_view text, int scale) {
  if (text == "0") text = "00:00:00";
  const Text fraction = take_fraction(text, scale);
  const std::string_view size = text.substr(text.starts_with('-') ? 1 : 0);
  if (!fraction || !(matches_pattern(size, "99:99:99") || matches_pattern(size, "999:99:99"))) return std::nullopt;
  return std::string(text) + *fraction;
}

Text string_value(const Column& column, const Literal& literal) {
  std::string text = literal.text;
  if (literal.kind == LiteralKind::kNumber) {
    const std::size_t point = text.find('.');
    if (exact_number(text, point == std::string::npos ? 0 : static_cast<int>(text.size() - point - 1)) != text)
      return std::nullopt;
  }
  if (!has_charset(column.type)) {
    // The bytes of other characters depend on the client's character set.
    if (literal.kind == LiteralKind::kString && !is_ascii(text)) return std::nullopt;
    if (column.type == Type::kBinary) text.resize(column.length, '\0');
    return text;
  }
  if (literal.kind == LiteralKind::kBytes && !column.charset.starts_with("utf8")) return std::nullopt;
  if (column.type == Type::kChar) text.erase(text.find_last_not_of(' ') + 1);
  if (!can_store(column.charset, text) || code_points(text).size() > column.length) return std::nullopt;
  return text;
}

std::optional<std::size_t> find_label_in_any_case(const Column& column, std::string_view text) {
  // Labels that differ only in case are told apart by the collation, which is not modelled.
  const auto matches = [&](const std::string& label) { return same_name(label, text); };
  if (std::ranges::count_if(column.labels, matches) != 1) return std::nullopt;
  return std::ranges::find_if(column.labels, matches) - column.labels.begin();
}

Text labels(const Column& column, std::string_view text) {
  if (column.type == Type::kEnum) {
    const auto found = find_label_in_any_case(column, text);
    return found ? Text(column.labels[*found]) : std::nullopt;
  }
  std::vector<bool> chosen(column.labels.size());
  while (!text.empty()) {
    const std::string_view label = text.substr(0, text.find(','));
    const auto found = find_label_in_any_case(column, label);
    if (!found) return std::nullopt;
    chosen[*found] = true;
    text.remove_prefix(std::min(label.size() + 1, text.size()));
  }
  std::string joined;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) joined += (joined.empty() ? "" : ",") + column.labels[i];
  }
  return joined;
}

Text constant(const Column& column, const Literal& literal, const SessionSettings& session) {
  const std::string& text = literal.text;
  switch (column.type) {
    case Type::kBit:
      return bits(literal);
    case Type::kChar:
    case Type::kVarChar:
    case Type::kText:
    case Type::kBinary:
    case Type::kVarBinary:
    case Type::kBlob:
      return string_value(column, literal);
    default:
      if (literal.kind == LiteralKind::kBytes) return std::nullopt;
  }
  switch (column.type) {
    case Type::kFloat:
    case Type::kDouble:
      return real_number(column, text);
    case Type::kYear:
      if (literal.kind == LiteralKind::kNumber && exact_number(text, 0) == "0") return "0000";
      return matches_pattern(text, "9999") && (text >= "1901" || text == "0000") ? Text(text) : std::nullopt;
    case Type::kDate:
    case Type::kDateTime:
    case Type::kTimestamp:
      return date_time(column, text, session);
    case Type::kTime:
      return time_of_day(text, column.scale);
    case Type::kEnum:
    case Type::kSet:
      return literal.kind == LiteralKind::kString ? labels(column, text) : std::nullopt;
    case Type::kUuid:
      return matches_pattern(fold_case(text), "ffffffff-ffff-ffff-ffff-ffffffffffff") ? Text(fold_case(text))
                                                                                      : std::nullopt;
    case Type::kInet4:
    case Type::kInet6:
      return text;
    default:
      return is_integer(column.type) || column.type == Type::kDecimal ? exact_number(text, column.scale) : std::nullopt;
  }
}

// What a NOT NULL column with no default gets, as a literal.
Text implicit_default(const Column& column) {
  switch (column.type) {
    case Type::kEnum:
      return column.labels.front();
    case Type::kUuid:
      return "00000000-0000-0000-0000-000000000000";
    case Type::kInet4:
      return "0.0.0.0";
    case Type::kInet6:
      return "::";
    case Type::kJson:
    case Type::kGeometry:
    case Type::kVector:
      return std::nullopt;
    default:
      return column.type < Type::kChar ? "0" : "";
  }
}

}  // namespace

Default resolve_default(const Column& column, const Literal& literal, const SessionSettings& session) {
  if (literal.kind == LiteralKind::kNull) return {Default::Kind::kNull, ""};
  // In parentheses it is evaluated for each row, where a value that does not fit is cut instead of refused.
  const bool checked =
      !literal.parenthesized || column.type >= Type::kChar || (session.dialect.sql_mode & kStrictModes) != 0;
  if (literal.kind != LiteralKind::kExpression && checked) {
    if (const Text text = constant(column, literal, session)) return {Default::Kind::kConstant, *text};
  }
  return {Default::Kind::kExpression, literal.text};
}

std::optional<Default> initial_value(const Column& column) {
  if (column.generated != Generated::kNo || column.auto_increment) return std::nullopt;
  if (column.default_value.kind == Default::Kind::kExpression) return std::nullopt;
  if (column.default_value.kind != Default::Kind::kNone) return column.default_value;
  const Text text = implicit_default(column);
  if (!text) return std::nullopt;
  const Text value =
      constant(column, {column.type < Type::kChar ? LiteralKind::kNumber : LiteralKind::kString, *text}, {});
  return value ? std::optional(Default{Default::Kind::kConstant, *value}) : std::nullopt;
}

}  // namespace cdc::schema
