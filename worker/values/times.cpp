// Calendar arithmetic between MySQL's dates and PostgreSQL's counts from the year 2000.
#include "worker/values/times.h"

#include <chrono>

namespace cdc::values {
namespace {

namespace chrono = std::chrono;

constexpr chrono::sys_days kEpoch = chrono::year{2000} / 1 / 1;
constexpr chrono::sys_days kFirstDay = chrono::year{1} / 1 / 1;
constexpr chrono::sys_days kLastDay = chrono::year{9999} / 12 / 31;

}  // namespace

std::optional<std::int32_t> days_from_2000(const binlog::DateTime& value) {
  const chrono::year_month_day date{chrono::year{value.year}, chrono::month{value.month}, chrono::day{value.day}};
  if (value.year == 0 || !date.ok()) return std::nullopt;
  return static_cast<std::int32_t>((chrono::sys_days{date} - kEpoch).count());
}

std::optional<std::int64_t> microseconds_from_2000(const binlog::DateTime& value) {
  const std::optional<std::int32_t> days = days_from_2000(value);
  if (!days || value.hour > 23 || value.minute > 59 || value.second > 59) return std::nullopt;
  const chrono::microseconds time = chrono::days{*days} + chrono::hours{value.hour} + chrono::minutes{value.minute} +
                                    chrono::seconds{value.second} + chrono::microseconds{value.microsecond};
  return time.count();
}

std::optional<binlog::DateTime> date_at(std::int64_t days) {
  if (days < (kFirstDay - kEpoch).count() || days > (kLastDay - kEpoch).count()) return std::nullopt;
  const chrono::year_month_day date{kEpoch + chrono::days{days}};
  return binlog::DateTime{.year = static_cast<std::uint16_t>(int{date.year()}),
                          .month = static_cast<std::uint8_t>(unsigned{date.month()}),
                          .day = static_cast<std::uint8_t>(unsigned{date.day()})};
}

std::optional<binlog::DateTime> date_time_at(std::int64_t microseconds) {
  const chrono::microseconds since{microseconds};
  const auto days = chrono::floor<chrono::days>(since);
  std::optional<binlog::DateTime> value = date_at(days.count());
  if (!value) return std::nullopt;
  const chrono::hh_mm_ss time{since - days};
  value->hour = static_cast<std::uint8_t>(time.hours().count());
  value->minute = static_cast<std::uint8_t>(time.minutes().count());
  value->second = static_cast<std::uint8_t>(time.seconds().count());
  value->microsecond = static_cast<std::uint32_t>(time.subseconds().count());
  return value;
}

}  // namespace cdc::values
