// A place in one server's binlog. Positions of different servers cannot be compared.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cdc::binlog {

struct Position {
  std::string file;  // empty: before every position
  std::uint64_t offset = 0;
  bool operator==(const Position&) const = default;
  // Files are ordered by their number, which outgrows its six digits.
  std::strong_ordering operator<=>(const Position& other) const;
};

std::string to_string(const Position& position);  // file:offset
std::optional<Position> parse_position(std::string_view text);

}  // namespace cdc::binlog
