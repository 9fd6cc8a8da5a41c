// MySQL's binary DECIMAL, as rows and JSON documents hold it.
#pragma once

#include <cstddef>
#include <string_view>

#include "worker/binlog/cursor.h"

namespace cdc::binlog {

inline constexpr unsigned kMaxDecimalDigits = 81;  // a column has up to 65, and a result inside JSON more

// The buffer size that read_decimal needs: the digits, a sign, a leading zero and the point.
constexpr std::size_t decimal_text_size(unsigned precision) { return precision + 3; }

// Returns the text as in Decimal, somewhere in `buffer`.
std::string_view read_decimal(Cursor& in, unsigned precision, unsigned scale, char* buffer);

}  // namespace cdc::binlog
