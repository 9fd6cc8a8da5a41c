// One function for each family of types, from a Datum back to MySQL's value.
#include "worker/values/to_value.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "worker/binlog/arena.h"
#include "worker/pg/error.h"
#include "worker/values/allocator.h"
#include "worker/values/labels.h"
#include "worker/values/numbers.h"
#include "worker/values/times.h"
#include "worker/values/types.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <sys/socket.h>
#include <utils/array.h>
#include <utils/date.h>
#include <utils/fmgrprotos.h>
#include <utils/inet.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
}

namespace cdc::values {
namespace {

using binlog::Value;

std::optional<Value> from_integer(const schema::Column& column, std::int64_t value) {
  if (!column.is_unsigned || column.type == schema::Type::kYear) return value;
  if (value < 0) return std::nullopt;
  return static_cast<std::uint64_t>(value);
}

std::optional<Value> from_numeric(const schema::Column& column, Datum datum, binlog::Arena& arena) {
  std::string text = pg::call([&] { return DatumGetCString(DirectFunctionCall1(numeric_out, datum)); });
  if (text.find_first_not_of("-.0123456789") != std::string::npos) return std::nullopt;  // NaN or infinite
  if (text.find('.') == std::string::npos) text += '.';
  const std::size_t point = text.find('.');
  const std::size_t end = point + 1 + column.scale;
  if (text.find_first_not_of('0', end) != std::string::npos) return std::nullopt;
  text.resize(column.scale == 0 ? point : end, '0');
  if (column.type == schema::Type::kDecimal) return binlog::Decimal{binlog::keep_in(arena, text)};

  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

std::optional<Value> from_text(const schema::Column& column, Datum datum, binlog::Arena& arena) {
  const std::string_view text = varlena_bytes(datum);
  if (text.find("\xEF\xBF\xBD") != std::string_view::npos) return std::nullopt;
  if (column.type == schema::Type::kEnum || column.type == schema::Type::kSet) return label_value(column, text);
  return binlog::Utf8{binlog::keep_in(arena, text)};
}

std::optional<Value> from_timestamp(TimestampTz time) {
  if (TIMESTAMP_NOT_FINITE(time) || time <= -pg::kMicrosecondsTo2000 || !date_time_at(time)) return std::nullopt;
  return binlog::Timestamp{time + pg::kMicrosecondsTo2000};
}

std::optional<Value> from_interval(const Interval& interval) {
  constexpr int kMaxDays = 35;  // a TIME is under 839 hours
  const bool in_range = interval.day >= -kMaxDays && interval.day <= kMaxDays &&
                        interval.time >= -kMaxDays * USECS_PER_DAY && interval.time <= kMaxDays * USECS_PER_DAY;
  if (interval.month != 0 || !in_range) return std::nullopt;
  return binlog::Time{interval.time + interval.day * USECS_PER_DAY};
}

std::optional<Value> from_address(const schema::Column& column, Datum datum, binlog::Arena& arena) {
  const std::string_view address = varlena_bytes(datum).substr(offsetof(inet_struct, ipaddr));
  if (address.size() != (column.type == schema::Type::kInet4 ? 4U : 16U)) return std::nullopt;
  return binlog::Bytes{binlog::keep_in(arena, address)};
}

}  // namespace

std::optional<Value> source_value(const schema::Column& column, Datum datum, binlog::Arena& arena) {
  switch (natural_type(column).oid) {
    case INT2OID:
      return from_integer(column, DatumGetInt16(datum));
    case INT4OID:
      return from_integer(column, DatumGetInt32(datum));
    case INT8OID:
      return from_integer(column, DatumGetInt64(datum));
    case NUMERICOID:
      return from_numeric(column, datum, arena);
    case FLOAT4OID:
      return DatumGetFloat4(datum);
    case FLOAT8OID:
      return DatumGetFloat8(datum);
    case BITOID:
      return integer_from_bits(datum);
    case DATEOID:
      return date_at(DatumGetDateADT(datum));
    case TIMESTAMPOID:
      return date_time_at(DatumGetTimestamp(datum));
    case TIMESTAMPTZOID:
      return from_timestamp(DatumGetTimestampTz(datum));
    case INTERVALOID:
      return from_interval(*DatumGetIntervalP(datum));
    case TEXTOID:
      return from_text(column, datum, arena);
    case BYTEAOID:
      return binlog::Bytes{binlog::keep_in(arena, varlena_bytes(datum))};
    case UUIDOID:
      return binlog::Bytes{binlog::keep_in(arena, {DatumGetPointer(datum), UUID_LEN})};
    case INETOID:
      return from_address(column, datum, arena);
    default:  // JSON and vectors, which cannot be keys
      return std::nullopt;
  }
}

}  // namespace cdc::values
