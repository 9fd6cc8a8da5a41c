// PostgreSQL reads '+08:00' and 'UTC+8' as POSIX does, west of Greenwich, and lets an abbreviation such as CET hide the
// zone of that name. So no name from a user is passed to it as it is.
#include "worker/values/time_zone.h"

#include <boost/algorithm/string/trim.hpp>
#include <optional>
#include <utility>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/schema/numbers.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <pgtime.h>
#include <utils/datetime.h>
#include <utils/timestamp.h>
}

namespace cdc::values {
namespace {

constexpr unsigned kMostOffsetMinutes = 14 * MINS_PER_HOUR;

// Minutes east of UTC, from +8, +08, +0800, +8:00 or +08:00.
std::optional<int> offset_minutes(std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  std::string_view hours = text.substr(1);
  std::string_view minutes = "00";
  if (hours.size() > 2) {
    minutes = hours.substr(hours.size() - 2);
    hours.remove_suffix(hours[hours.size() - 3] == ':' ? 3 : 2);
  }
  const auto whole = schema::parse_number<unsigned>(hours);
  const auto part = schema::parse_number<unsigned>(minutes);
  if (hours.size() > 2 || !whole || !part || *part >= MINS_PER_HOUR) return std::nullopt;
  const unsigned total = *whole * MINS_PER_HOUR + *part;
  if (total > kMostOffsetMinutes) return std::nullopt;
  return static_cast<int>(total) * (text.starts_with('-') ? -1 : 1);
}

pg::Error unknown_zone(const std::string& name) {
  return {ERRCODE_INVALID_PARAMETER_VALUE, "time zone \"" + name + "\" is not known",
          "Abbreviations, SYSTEM and forms such as UTC+8 mean different zones in different places.",
          "Give a name from pg_timezone_names, such as 'Europe/Berlin', or an offset east of UTC, such as '+08:00'."};
}

}  // namespace

std::string parse_time_zone(std::string_view text) {
  const std::string name = boost::algorithm::trim_copy(std::string(text));
  if (name.empty()) return name;
  if (const auto minutes = offset_minutes(name)) {
    return pg::call([&] {
      return psprintf("%c%02d:%02d", *minutes < 0 ? '-' : '+', std::abs(*minutes) / MINS_PER_HOUR,
                      std::abs(*minutes) % MINS_PER_HOUR);
    });
  }
  const pg::AsRole safe_path(pg::current_role());
  const auto rows = pg::query(
      "SELECT name FROM pg_timezone_names WHERE lower(name COLLATE \"C\") = lower($1::text COLLATE \"C\")"
      " AND name NOT IN ('localtime', 'posixrules', 'Factory')",
      {name});
  if (rows.empty()) throw unknown_zone(name);
  return rows.front().text(0);
}

TimeZone::TimeZone(std::string name) : name_(name.empty() ? "+00:00" : std::move(name)) {
  const auto minutes = offset_minutes(name_);
  zone_ = pg::call([&] { return minutes ? pg_tzset_offset(-*minutes * SECS_PER_MINUTE) : pg_tzset(name_.c_str()); });
  if (zone_ == nullptr) throw unknown_zone(name_);
}

TimestampTz TimeZone::instant_of(std::int64_t timestamp) const {
  if (TIMESTAMP_NOT_FINITE(timestamp)) return timestamp;
  pg_tm parts{};
  fsec_t fraction = 0;
  if (timestamp2tm(timestamp, nullptr, &parts, &fraction, nullptr, nullptr) != 0) {
    throw pg::Error(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "timestamp out of range");
  }
  return timestamp + DetermineTimeZoneOffset(&parts, zone_) * USECS_PER_SEC;
}

bool TimeZone::skips_times() const {
  long offset = 0;
  return !pg_get_timezone_offset(zone_, &offset);
}

std::string TimeZone::convert_sql(const std::string& value) const {
  // After a colon, a name can only be that of a zone.
  const std::string zone = offset_minutes(name_) ? "interval " + pg::quote_text(name_) : pg::quote_text(':' + name_);
  return "((" + value + ") AT TIME ZONE " + zone + ")";
}

std::string TimeZone::skipped_time_sql(const std::string& instant) const {
  // The time that a clock would show if it had kept yesterday's offset.
  const std::string unchanged = convert_sql("(" + instant + ") - interval '24 hours'") + " + interval '24 hours'";
  return "(CASE WHEN " + convert_sql(unchanged) + " = (" + instant + ") THEN nullif(" + unchanged + ", " +
         convert_sql(instant) + ") END)";
}

}  // namespace cdc::values
