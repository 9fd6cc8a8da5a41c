// MySQL's parser reads every fraction as a double, and can be off in its last digit. So a document with a fraction is
// built by JSON_OBJECT and JSON_ARRAY, from SQL's own numbers.
#include "worker/recovery/mysql_json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "worker/recovery/mysql_values.h"
#include "worker/schema/numbers.h"

namespace cdc::recovery {
namespace {

std::string parsed_json(std::string_view json) { return "CAST(" + text_literal(json) + " AS JSON)"; }

// Takes a string, a number, a word or one other character off the text.
std::string_view take_token(std::string_view& json) {
  std::size_t size = 1;
  if (json.front() == '"') {
    while (json.at(size) != '"') size += json[size] == '\\' ? 2 : 1;
    ++size;
  } else if (std::string_view("{}[],: ").find(json.front()) == std::string_view::npos) {
    size = std::min(json.find_first_of("}], "), json.size());
  }
  const std::string_view token = json.substr(0, size);
  json.remove_prefix(size);
  return token;
}

bool is_number(std::string_view token) {
  return token.front() == '-' || (token.front() >= '0' && token.front() <= '9');
}

bool is_integer(std::string_view number) {
  return schema::parse_number<std::int64_t>(number) || schema::parse_number<std::uint64_t>(number);
}

std::string significant_digits(std::string_view number) {
  std::string digits(number.substr(0, number.find('e')));
  std::erase_if(digits, [](char c) { return c == '-' || c == '.'; });
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits.erase(0, digits.find_first_not_of('0'));
}

// A double where MySQL would print one with these very digits, and else a DECIMAL, such as 1.50.
std::string number_literal(std::string_view number) {
  if (is_integer(number)) return std::string(number);
  double value = 0;
  std::from_chars(number.data(), number.data() + number.size(), value);
  std::array<char, 32> buffer{};
  const std::string shortest(
      buffer.data(),
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, std::chars_format::scientific).ptr);
  const bool has_padding =
      number.find('.') != std::string_view::npos && number.ends_with('0') && !number.ends_with(".0");
  return !has_padding && significant_digits(shortest) == significant_digits(number) ? shortest : std::string(number);
}

std::string token_expression(std::string_view token) {
  switch (token.front()) {
    case '{':
      return "JSON_OBJECT(";
    case '[':
      return "JSON_ARRAY(";
    case '}':
    case ']':
      return ")";
    case ':':
    case ',':
      return ",";
    case ' ':
      return " ";
    case '"':
      return token.find('\\') == std::string_view::npos ? text_literal(token.substr(1, token.size() - 2))
                                                        : "JSON_UNQUOTE(" + parsed_json(token) + ')';
    default:
      return is_number(token) ? number_literal(token) : parsed_json(token);
  }
}

}  // namespace

std::string json_expression(std::string_view json) {
  bool has_fraction = false;
  for (std::string_view rest = json; !rest.empty() && !has_fraction;) {
    const std::string_view token = take_token(rest);
    has_fraction = is_number(token) && !is_integer(token);
  }
  if (!has_fraction) return parsed_json(json);
  if (is_number(json)) return "CAST(" + number_literal(json) + " AS JSON)";
  std::string expression;
  while (!json.empty()) expression += token_expression(take_token(json));
  return expression;
}

}  // namespace cdc::recovery
