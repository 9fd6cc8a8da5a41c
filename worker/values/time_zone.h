// The zone in which a source's DATETIME values were written (the setting time_zone).
//
// A wall-clock time becomes the instant that PostgreSQL's AT TIME ZONE gives. One that occurs twice, when clocks go
// back, is the later instant. One that is skipped, when they go forward, is read with the offset from before, so 02:30
// becomes the same instant as 03:30. Only then do two times share an instant.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "worker/pg/types.h"

struct pg_tz;

namespace cdc::values {

// The form in which a zone is stored: its name in pg_timezone_names, or an offset east of UTC such as +08:00. Raises
// for all else, including what PostgreSQL would read with the opposite sign. Empty text stays empty.
std::string parse_time_zone(std::string_view text);

class TimeZone {
 public:
  explicit TimeZone(std::string name);  // as stored; empty for UTC

  TimestampTz instant_of(std::int64_t timestamp) const;  // may raise, so call it within pg::call
  bool skips_times() const;

  // Each takes an SQL expression and gives one.
  std::string convert_sql(const std::string& value) const;  // timestamp to timestamptz, and back
  // The skipped wall-clock time that becomes this timestamptz too, or NULL if there is none.
  std::string skipped_time_sql(const std::string& instant) const;

 private:
  std::string name_;
  pg_tz* zone_ = nullptr;  // PostgreSQL keeps it for the life of the process
};

}  // namespace cdc::values
