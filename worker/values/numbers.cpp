// A numeric is a header, then digits in base 10,000 without zeros at either end; its weight is the
// power of the first.
#include "worker/values/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "worker/binlog/error.h"

namespace cdc::values {
namespace {

constexpr int kBase = 10000;
constexpr int kMaxExponent = 1000;  // a double's is at most 324
constexpr std::size_t kMaxText = 1000;

struct Numeric {
  Datum datum;
  std::int16_t* digits;  // yet to be filled
};

Numeric new_numeric(bool negative, int weight, int scale, std::size_t digits, Allocator& memory) {
  const bool is_short = scale <= 63 && weight >= -64 && weight <= 63;
  const std::size_t header_words = is_short ? 1 : 2;
  char* start = memory.take_varlena((header_words + digits) * sizeof(std::int16_t));
  auto* words = reinterpret_cast<std::int16_t*>(start + Allocator::kHeader);
  if (is_short) {
    words[0] = static_cast<std::int16_t>(0x8000 | (negative ? 0x2000 : 0) | (scale << 7) | (weight & 0x7F));
  } else {
    words[0] = static_cast<std::int16_t>((negative ? 0x4000 : 0) | scale);
    words[1] = static_cast<std::int16_t>(weight);
  }
  return {pointer_datum(start), words + header_words};
}

[[noreturn]] void not_a_number(std::string_view text) {
  throw binlog::Error("\"" + std::string(text.substr(0, 80)) + "\" is not a decimal number");
}

// Takes the exponent off the end of `text`.
int take_exponent(std::string_view& text, std::size_t mark) {
  std::string_view digits = text.substr(mark + 1);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  int exponent = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), exponent);
  if (error != std::errc{} || end != digits.end() || exponent > kMaxExponent || exponent < -kMaxExponent) {
    not_a_number(text);
  }
  text = text.substr(0, mark);
  return exponent;
}

}  // namespace

Datum numeric_from_integer(std::uint64_t magnitude, bool negative, Allocator& memory) {
  if (magnitude == 0) return new_numeric(false, 0, 0, 0, memory).datum;
  int weight = -1;
  for (; magnitude % kBase == 0; magnitude /= kBase) ++weight;
  std::array<std::int16_t, 5> backwards{};
  std::size_t count = 0;
  for (; magnitude != 0; magnitude /= kBase) backwards[count++] = static_cast<std::int16_t>(magnitude % kBase);
  const Numeric result = new_numeric(negative, weight + static_cast<int>(count), 0, count, memory);
  std::reverse_copy(backwards.begin(), backwards.begin() + count, result.digits);
  return result.datum;
}

Datum numeric_from_integer(std::int64_t value, Allocator& memory) {
  const auto bits = static_cast<std::uint64_t>(value);
  return numeric_from_integer(value < 0 ? 0 - bits : bits, value < 0, memory);
}

Datum numeric_from_digits(std::string_view text, Allocator& memory) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty() || text.size() > kMaxText) not_a_number(text);

  int point = -1;
  int first = -1;  // of the digits other than zero
  int last = -1;
  int exponent = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c >= '1' && c <= '9') {
      last = static_cast<int>(i);
      if (first < 0) first = last;
    } else if (c == '.' && point < 0) {
      point = static_cast<int>(i);
    } else if (c == 'e' || c == 'E') {
      exponent = take_exponent(text, i);
    } else if (c != '0') {
      not_a_number(text);
    }
  }
  const int size = static_cast<int>(text.size());
  const int scale = std::max(0, (point < 0 ? 0 : size - point - 1) - exponent);
  if (first < 0) return new_numeric(false, 0, scale, 0, memory).datum;
  if (point < 0) point = size;

  // Shifting and masking round towards minus infinity, as the powers behind the point need.
  const auto power = [&](int i) { return exponent + (i < point ? point - 1 - i : point - i); };
  const int weight = power(first) >> 2;
  const auto count = static_cast<std::size_t>(weight - (power(last) >> 2)) + 1;
  const Numeric result = new_numeric(negative, weight, scale, count, memory);
  std::fill_n(result.digits, count, 0);
  constexpr std::array<int, 4> kPlace = {1, 10, 100, 1000};
  for (int i = first; i <= last; ++i) {
    if (i == point) continue;
    std::int16_t& digit = result.digits[weight - (power(i) >> 2)];
    digit = static_cast<std::int16_t>(digit + (text[i] - '0') * kPlace[power(i) & 3]);
  }
  return result.datum;
}

// A bit string is its length, then the bits from the left, padded with zeros.
Datum bits_from_integer(std::uint64_t value, unsigned width, Allocator& memory) {
  if (width < 1 || width > 64) throw binlog::Error("a BIT column has " + std::to_string(width) + " bits");
  const auto length = static_cast<std::int32_t>(width);
  const std::size_t size = (width + 7) / 8;
  char* start = memory.take_varlena(sizeof length + size);
  std::memcpy(start + Allocator::kHeader, &length, sizeof length);
  value <<= 64 - width;
  for (std::size_t i = 0; i < size; ++i, value <<= 8) {
    start[Allocator::kHeader + sizeof length + i] = static_cast<char>(value >> 56);
  }
  return pointer_datum(start);
}

std::uint64_t integer_from_bits(Datum bits) {
  const std::string_view bytes = varlena_bytes(bits);
  std::int32_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  std::uint64_t value = 0;
  for (const char byte : bytes.substr(sizeof length)) value = (value << 8) | static_cast<unsigned char>(byte);
  return value >> ((8 - length % 8) % 8);
}

}  // namespace cdc::values
