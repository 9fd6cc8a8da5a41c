// The packed form of values: for each, the index of its alternative and then its fields. It is stored in the catalog,
// so new alternatives of Value go at the end.
#include "worker/binlog/value.h"

#include <bit>
#include <utility>

#include "worker/binlog/cursor.h"

namespace cdc::binlog {
namespace {

template <typename T, typename... Any>
concept OneOf = (std::is_same_v<T, Any> || ...);

template <typename T>
using SameSizeInteger = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

// Calls `field` with each number or view that a value consists of.
template <typename T, typename F>
void for_each_field(T& value, F field) {
  if constexpr (std::is_arithmetic_v<T>) {
    field(value);
  } else if constexpr (std::is_same_v<T, DateTime>) {
    field(value.year);
    for (std::uint8_t* part : {&value.month, &value.day, &value.hour, &value.minute, &value.second}) field(*part);
    field(value.microsecond);
  } else if constexpr (std::is_same_v<T, JsonBinary>) {
    field(value.bytes);
    field(value.bare_doubles);
  } else if constexpr (!OneOf<T, Absent, Null>) {
    auto& [only] = value;
    field(only);
  }
}

template <typename T>
void write_field(std::string& out, T field) {
  if constexpr (std::is_floating_point_v<T>) {
    append_little(out, std::bit_cast<SameSizeInteger<T>>(field), sizeof(T));
  } else if constexpr (std::is_integral_v<T>) {
    append_little(out, static_cast<std::uint64_t>(field), sizeof(T));
  } else {
    append_little(out, field.size(), 4);
    out += field;
  }
}

template <typename T>
void read_field(Cursor& in, T& field) {
  if constexpr (std::is_floating_point_v<T>) {
    field = std::bit_cast<T>(static_cast<SameSizeInteger<T>>(in.little(sizeof(T))));
  } else if constexpr (std::is_integral_v<T>) {
    field = static_cast<T>(in.little(sizeof(T)));
  } else {
    field = in.bytes(in.u32());
  }
}

template <std::size_t... Index>
Value empty_alternative(std::size_t index, std::index_sequence<Index...> /*all*/) {
  static constexpr Value kAlternatives[] = {Value(std::in_place_index<Index>)...};
  return kAlternatives[index];
}

}  // namespace

std::string pack(std::span<const Value> values) {
  std::string out;
  for (const Value& value : values) {
    out.push_back(static_cast<char>(value.index()));
    std::visit([&](auto held) { for_each_field(held, [&](auto field) { write_field(out, field); }); }, value);
  }
  return out;
}

std::vector<Value> unpack(std::string_view packed) {
  constexpr std::size_t kCount = std::variant_size_v<Value>;
  std::vector<Value> values;
  Cursor in(packed, "stored key");
  while (!in.empty()) {
    const std::size_t index = in.u8();
    if (index >= kCount) in.fail("a value is of no known kind");
    values.push_back(empty_alternative(index, std::make_index_sequence<kCount>()));
    std::visit([&](auto& held) { for_each_field(held, [&](auto& field) { read_field(in, field); }); }, values.back());
  }
  return values;
}

}  // namespace cdc::binlog
