// Digits are stored in big-endian groups of nine, counted from the point, with a shorter group at either end. The top
// bit is flipped, and a negative number has all bits inverted, so that the bytes sort as the numbers do.
#include "worker/binlog/decimal.h"

#include <algorithm>

namespace cdc::binlog {

std::string_view read_decimal(Cursor& in, unsigned precision, unsigned scale, char* buffer) {
  constexpr unsigned kGroupDigits = 9;
  if (precision == 0 || precision > kMaxDecimalDigits || scale > precision) in.fail("a decimal has an impossible size");
  const bool negative = (Cursor(in).u8() & 0x80) == 0;
  char* const digits = buffer + 1;
  char* end = digits;
  *end++ = '0';

  bool first = true;
  const auto read_group = [&](unsigned count) {
    static constexpr unsigned kWidths[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
    if (count == 0) return;
    const unsigned bits = 8 * kWidths[count];
    std::uint64_t group = in.big(kWidths[count]);
    if (first) group ^= std::uint64_t{1} << (bits - 1);
    if (negative) group ^= (std::uint64_t{1} << bits) - 1;
    first = false;
    for (unsigned i = count; i-- > 0; group /= 10) end[i] = static_cast<char>('0' + group % 10);
    if (group != 0) in.fail("a decimal has more digits than its type");
    end += count;
  };

  const unsigned whole = precision - scale;
  read_group(whole % kGroupDigits);
  for (unsigned i = 0; i < whole / kGroupDigits; ++i) read_group(kGroupDigits);
  char* start = std::find_if(digits, end - 1, [](char c) { return c != '0'; });
  if (scale > 0) *end++ = '.';
  for (unsigned i = 0; i < scale / kGroupDigits; ++i) read_group(kGroupDigits);
  read_group(scale % kGroupDigits);
  if (negative && std::any_of(start, end, [](char c) { return c > '0'; })) *--start = '-';
  return {start, static_cast<std::size_t>(end - start)};
}

}  // namespace cdc::binlog
