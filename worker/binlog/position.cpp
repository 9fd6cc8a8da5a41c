// Order and text of binlog positions.
#include "worker/binlog/position.h"

#include <tuple>

#include "worker/schema/numbers.h"

namespace cdc::binlog {
namespace {

// Without leading zeros, a longer number is a greater one.
std::string_view file_number(std::string_view file) {
  file.remove_prefix(file.find_last_not_of("0123456789") + 1);
  while (file.starts_with('0')) file.remove_prefix(1);
  return file;
}

}  // namespace

std::strong_ordering Position::operator<=>(const Position& other) const {
  if (file == other.file) return offset <=> other.offset;
  const std::string_view mine = file_number(file);
  const std::string_view theirs = file_number(other.file);
  return std::tuple(mine.size(), mine, std::string_view(file)) <=>
         std::tuple(theirs.size(), theirs, std::string_view(other.file));
}

std::string to_string(const Position& position) { return position.file + ':' + std::to_string(position.offset); }

std::optional<Position> parse_position(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  Position position{std::string(text.substr(0, colon))};
  // A file's name ends in a dot and digits, which tells it from a GTID and from a time of day.
  const std::size_t dot = position.file.find_last_not_of("0123456789");
  const bool numbered = dot != std::string::npos && position.file[dot] == '.' && dot + 1 < position.file.size();
  if (!numbered && text != ":0") return std::nullopt;
  const auto offset = schema::parse_number<std::uint64_t>(text.substr(colon + 1));
  if (!offset) return std::nullopt;
  position.offset = *offset;
  return position;
}

}  // namespace cdc::binlog
