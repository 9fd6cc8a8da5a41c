// Looks up the labels of ENUM and SET values in a column's definition, in both directions.
#include "worker/values/labels.h"

#include <algorithm>
#include <bit>

#include "worker/source/tables.h"

namespace cdc::values {
namespace {

bool is_known(const schema::Column& column, std::uint64_t index) {
  return index < column.labels.size() && column.labels[index] != source::kUnknownLabel;
}

std::optional<std::size_t> find_label(const schema::Column& column, std::string_view text) {
  const auto found = std::find(column.labels.begin(), column.labels.end(), text);
  if (found == column.labels.end()) return std::nullopt;
  return found - column.labels.begin();
}

std::optional<std::string_view> set_text(const schema::Column& column, std::uint64_t members, binlog::Arena& arena) {
  std::size_t size = 1;
  for (std::uint64_t rest = members; rest != 0; rest &= rest - 1) {
    const auto index = static_cast<std::size_t>(std::countr_zero(rest));
    if (!is_known(column, index)) return std::nullopt;
    size += column.labels[index].size() + 1;
  }
  char* const start = static_cast<char*>(arena.allocate(size, 1));
  char* end = start;
  for (std::uint64_t rest = members; rest != 0; rest &= rest - 1) {
    const std::string& label = column.labels[std::countr_zero(rest)];
    if (end != start) *end++ = ',';  // so an empty label in front leaves no trace, as on the server
    end = std::copy(label.begin(), label.end(), end);
  }
  return std::string_view(start, end);
}

}  // namespace

std::optional<std::string_view> label_text(const schema::Column& column, std::uint64_t value, binlog::Arena& arena) {
  if (value == 0) return "";  // of an ENUM, what a lenient server stores for a wrong label
  if (column.type == schema::Type::kSet) return set_text(column, value, arena);
  if (!is_known(column, value - 1)) return std::nullopt;
  return column.labels[value - 1];
}

std::optional<std::uint64_t> label_value(const schema::Column& column, std::string_view text) {
  if (column.type == schema::Type::kEnum) {
    if (const auto index = find_label(column, text)) return *index + 1;
    return text.empty() ? std::optional<std::uint64_t>(0) : std::nullopt;
  }
  std::uint64_t members = 0;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const auto index = find_label(column, text.substr(start, end - start));
    if (!index || *index >= 64) return std::nullopt;
    members |= std::uint64_t{1} << *index;
    start = end + 1;
  }
  return members;
}

}  // namespace cdc::values
