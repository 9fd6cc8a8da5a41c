// The stored forms of dates and times. `scale` is the column's digits after the second, at most 6.
#pragma once

#include <cstdint>
#include <string>

#include "worker/binlog/cursor.h"
#include "worker/binlog/value.h"

namespace cdc::binlog {

DateTime read_date(Cursor& in);
DateTime read_datetime(Cursor& in, unsigned scale);
Timestamp read_timestamp(Cursor& in, unsigned scale);
Time read_time(Cursor& in, unsigned scale);

// The forms from before MySQL 5.6. With a scale they are MariaDB's own, which it still writes on request.
DateTime read_old_datetime(Cursor& in, unsigned scale);
Timestamp read_old_timestamp(Cursor& in, unsigned scale);
Time read_old_time(Cursor& in, unsigned scale);

// The forms inside a JSON document.
DateTime read_json_datetime(Cursor& in);
Time read_json_time(Cursor& in);

// As MySQL prints them, with six digits after the second.
std::string datetime_text(const DateTime& value, bool with_time);
std::string time_text(Time value);

}  // namespace cdc::binlog
