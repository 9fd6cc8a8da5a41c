// Dates and times from their stored forms. A day need not exist, but no field may be out of its range.
#include "worker/binlog/temporal.h"

#include <array>
#include <cstdio>
#include <cstdlib>

namespace cdc::binlog {
namespace {

constexpr std::uint64_t kMillion = 1'000'000;
constexpr std::uint64_t kPowersOfTen[] = {1, 10, 100, 1'000, 10'000, 100'000, kMillion};

// Takes the lowest field off a number whose fields have the given radix.
std::uint64_t take(std::uint64_t& number, std::uint64_t radix) {
  const std::uint64_t field = number % radix;
  number /= radix;
  return field;
}

struct Radixes {
  std::uint64_t second, minute, hour, day, month;
};
constexpr Radixes kBitFields{64, 64, 32, 32, 13};

inline DateTime split_datetime(const Cursor& in, std::uint64_t number, const Radixes& radix, std::uint64_t fraction) {
  DateTime value;
  value.second = static_cast<std::uint8_t>(take(number, radix.second));
  value.minute = static_cast<std::uint8_t>(take(number, radix.minute));
  value.hour = static_cast<std::uint8_t>(take(number, radix.hour));
  value.day = static_cast<std::uint8_t>(take(number, radix.day));
  value.month = static_cast<std::uint8_t>(take(number, radix.month));
  value.year = static_cast<std::uint16_t>(number);
  value.microsecond = static_cast<std::uint32_t>(fraction);
  if (number > 9999 || value.month > 12 || value.day > 31 || value.hour > 23 || value.minute > 59 ||
      value.second > 59 || fraction >= kMillion) {
    in.fail("a date is out of range");
  }
  return value;
}

Time join_time(const Cursor& in, bool negative, std::uint64_t number, std::uint64_t radix, std::uint64_t fraction) {
  const std::uint64_t second = take(number, radix);
  const std::uint64_t minute = take(number, radix);
  if (number > 838 || minute > 59 || second > 59 || fraction >= kMillion) in.fail("a time is out of range");
  const auto length = static_cast<std::int64_t>(((number * 60 + minute) * 60 + second) * kMillion + fraction);
  return {negative ? -length : length};
}

Timestamp join_timestamp(const Cursor& in, std::uint64_t seconds, std::uint64_t fraction) {
  if (fraction >= kMillion) in.fail("a timestamp is out of range");
  return {static_cast<std::int64_t>(seconds * kMillion + fraction)};
}

std::uint64_t magnitude(std::int64_t number) {
  return number < 0 ? 0 - static_cast<std::uint64_t>(number) : static_cast<std::uint64_t>(number);
}

// A fraction takes a byte for every two digits.
unsigned fraction_width(unsigned scale) { return (scale + 1) / 2; }
std::uint64_t fraction_unit(unsigned scale) { return kPowersOfTen[6 - 2 * fraction_width(scale)]; }
std::uint64_t read_fraction(Cursor& in, unsigned scale) { return in.big(fraction_width(scale)) * fraction_unit(scale); }

}  // namespace

DateTime read_date(Cursor& in) { return split_datetime(in, in.little(3), {1, 1, 1, 32, 16}, 0); }

DateTime read_datetime(Cursor& in, unsigned scale) {
  const std::uint64_t number = in.big(5) ^ (std::uint64_t{1} << 39);
  return split_datetime(in, number, kBitFields, read_fraction(in, scale));
}

Timestamp read_timestamp(Cursor& in, unsigned scale) {
  const std::uint64_t seconds = in.big(4);
  return join_timestamp(in, seconds, read_fraction(in, scale));
}

// The fields and the fraction are one signed number, so a negative time's fraction cannot be read by itself.
Time read_time(Cursor& in, unsigned scale) {
  const unsigned bits = 8 * fraction_width(scale);
  const auto number = static_cast<std::int64_t>(in.big(3 + bits / 8)) - (std::int64_t{1} << (23 + bits));
  std::uint64_t fields = magnitude(number);
  const std::uint64_t fraction = take(fields, std::uint64_t{1} << bits) * fraction_unit(scale);
  return join_time(in, number < 0, fields, 64, fraction);
}

DateTime read_old_datetime(Cursor& in, unsigned scale) {
  if (scale == 0) return split_datetime(in, in.u64(), {100, 100, 100, 100, 100}, 0);
  constexpr unsigned kWidths[] = {5, 6, 6, 7, 7, 7, 8};
  std::uint64_t number = in.big(kWidths[scale]);
  const std::uint64_t fraction = take(number, kPowersOfTen[scale]) * kPowersOfTen[6 - scale];
  return split_datetime(in, number, {60, 60, 24, 32, 13}, fraction);
}

Timestamp read_old_timestamp(Cursor& in, unsigned scale) {
  if (scale == 0) return join_timestamp(in, in.u32(), 0);
  const std::uint64_t seconds = in.big(4);
  return join_timestamp(in, seconds, in.big(fraction_width(scale)) * kPowersOfTen[6 - scale]);
}

Time read_old_time(Cursor& in, unsigned scale) {
  if (scale == 0) {
    const std::int64_t number = in.little_signed(3);
    return join_time(in, number < 0, magnitude(number), 100, 0);
  }
  constexpr unsigned kWidths[] = {3, 4, 4, 5, 5, 5, 6};
  constexpr std::uint64_t kZeroSeconds = std::uint64_t{839} * 3600;
  const auto number = static_cast<std::int64_t>(in.big(kWidths[scale]) - kZeroSeconds * kPowersOfTen[scale]);
  std::uint64_t seconds = magnitude(number);
  const std::uint64_t fraction = take(seconds, kPowersOfTen[scale]) * kPowersOfTen[6 - scale];
  return join_time(in, number < 0, seconds, 60, fraction);
}

DateTime read_json_datetime(Cursor& in) {
  const std::uint64_t fraction = in.little(3);
  return split_datetime(in, in.little(5), kBitFields, fraction);
}

Time read_json_time(Cursor& in) {
  const std::int64_t number = in.little_signed(8);
  std::uint64_t fields = magnitude(number);
  const std::uint64_t fraction = take(fields, std::uint64_t{1} << 24);
  return join_time(in, number < 0, fields, 64, fraction);
}

std::string datetime_text(const DateTime& value, bool with_time) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02d-%02d %02d:%02d:%02d.%06u", value.year, value.month, value.day,
                value.hour, value.minute, value.second, value.microsecond);
  return with_time ? std::string(text.data()) : std::string(text.data(), 10);
}

std::string time_text(Time value) {
  const auto fraction = static_cast<int>(std::abs(value.microseconds) % 1'000'000);
  const auto seconds = static_cast<int>(std::abs(value.microseconds) / 1'000'000);
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "%s%02d:%02d:%02d.%06d", value.microseconds < 0 ? "-" : "", seconds / 3600,
                seconds / 60 % 60, seconds % 60, fraction);
  return text.data();
}

}  // namespace cdc::binlog
