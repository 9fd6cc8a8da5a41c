// One column's value as MySQL stores it; its schema::Column says what it means. The stream and the copy give the
// same Value for the same stored value, but for the two forms of JSON. Views point into an event, a chunk or an Arena.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cdc::binlog {

using Arena = std::pmr::monotonic_buffer_resource;

// Left out of a partial row image. It is not NULL.
struct Absent {
  bool operator==(const Absent&) const = default;
};
struct Null {
  bool operator==(const Null&) const = default;
};
// "-12.3400": no leading zero but one before the point, and all digits of the scale.
struct Decimal {
  std::string_view text;
  bool operator==(const Decimal&) const = default;
};
// DATE and DATETIME. Any field may be zero, and the day may not exist.
struct DateTime {
  std::uint16_t year = 0;
  std::uint8_t month = 0, day = 0, hour = 0, minute = 0, second = 0;
  std::uint32_t microsecond = 0;
  bool operator==(const DateTime&) const = default;
};
// Since 1970 in UTC; 0 is the zero date.
struct Timestamp {
  std::int64_t microseconds = 0;
  bool operator==(const Timestamp&) const = default;
};
struct Time {
  std::int64_t microseconds = 0;
  bool operator==(const Time&) const = default;
};
// Text in the column's character set (CHAR without its padding), binary strings (BINARY padded), spatial values and
// vectors as stored, and UUID, INET4 and INET6 at full length in the order in which they print.
struct Bytes {
  std::string_view bytes;
  bool operator==(const Bytes&) const = default;
};
// Text for any character column, where the stored bytes are not at hand: a default, or a key read from a target.
struct Utf8 {
  std::string_view text;
  bool operator==(const Utf8&) const = default;
};
struct JsonBinary {
  std::string_view bytes;
  bool bare_doubles = false;  // the server prints 1.0 as 1, as MySQL 5.7 does
  bool operator==(const JsonBinary&) const = default;
};
struct JsonText {
  std::string_view text;
  bool operator==(const JsonText&) const = default;
};
// The edits of a partial JSON update, to be applied to the column's previous value.
struct JsonPatch {
  std::string_view bytes;
  bool operator==(const JsonPatch&) const = default;
};

// int64_t: signed integers and YEAR. uint64_t: unsigned integers, BIT, an ENUM's number and a SET's bits.
using Value = std::variant<Absent, Null, std::int64_t, std::uint64_t, float, double, Decimal, DateTime, Timestamp, Time,
                           Bytes, Utf8, JsonBinary, JsonText, JsonPatch>;

// Serializes a key for the catalog. The format is frozen (test/unit/stored_forms_test.cpp).
// The unpacked values point into `packed`.
std::string pack(std::span<const Value> values);
std::vector<Value> unpack(std::string_view packed);

}  // namespace cdc::binlog
