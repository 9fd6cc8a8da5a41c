// Numbers in text from a server or a user. Each caller raises its own kind of error, so nothing here throws.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cdc::schema {

// Nothing unless all of the text is a number in range. An integer may be given a base.
template <typename Number, typename... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// 80402 for "8.4.2-log".
inline std::uint32_t parse_version(std::string_view text) {
  std::uint32_t version = 0;
  for (int i = 0; i < 3; ++i) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    version = version * 100 + parse_number<std::uint8_t>(digits).value_or(0);
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
  }
  return version;
}

}  // namespace cdc::schema
