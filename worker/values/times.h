// MySQL's dates and times as PostgreSQL counts them, from the year 2000, and back. No time zone plays a part.
#pragma once

#include <cstdint>
#include <optional>

#include "worker/binlog/value.h"

namespace cdc::values {

// Nothing for a zero or impossible date. There was no year 0.
std::optional<std::int32_t> days_from_2000(const binlog::DateTime& value);
std::optional<std::int64_t> microseconds_from_2000(const binlog::DateTime& value);

// Nothing outside the years 1 to 9999.
std::optional<binlog::DateTime> date_at(std::int64_t days);
std::optional<binlog::DateTime> date_time_at(std::int64_t microseconds);

}  // namespace cdc::values
