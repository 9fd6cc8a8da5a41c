// Walks a binary JSON document. A container is a count, a size, a table of keys and a table of values; these hold
// offsets from the container's start, or a small value itself. A partial update leaves gaps, so offsets are followed.
#include "worker/binlog/json.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <charconv>
#include <cmath>
#include <iterator>
#include <limits>

#include "worker/binlog/cursor.h"
#include "worker/binlog/decimal.h"
#include "worker/binlog/table_map.h"
#include "worker/binlog/temporal.h"

namespace cdc::binlog {
namespace {

enum JsonType : std::uint8_t {
  kSmallObject = 0,
  kLargeObject = 1,
  kSmallArray = 2,
  kLargeArray = 3,
  kLiteral = 4,
  kInt16 = 5,
  kUint16 = 6,
  kInt32 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kDouble = 11,
  kString = 12,
  kOpaque = 15,
};

// The shortest digits that give the number back, placed as MySQL does. The ".0" shows in jsonb, which keeps a scale.
std::string double_text(double number, bool bare) {
  std::array<char, 48> buffer{};
  const auto print = [&](std::chars_format format) {
    return std::string(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, format).ptr);
  };
  const std::string scientific = print(std::chars_format::scientific);
  const std::size_t e = scientific.find('e');
  const int exponent = std::stoi(scientific.substr(e + 1));
  if (exponent < -15 || (exponent >= 15 && number == std::trunc(number))) {
    return scientific.substr(0, e + 1) + std::to_string(exponent);
  }
  const std::string fixed = print(std::chars_format::fixed);
  return !bare && fixed.find('.') == std::string::npos ? fixed + ".0" : fixed;
}

std::string opaque_text(std::uint8_t type, std::string_view bytes) {
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  constexpr std::size_t kBytesPerLine = 57;
  std::string text = "base64:type" + std::to_string(type) + ':';
  for (std::size_t start = 0; start < bytes.size(); start += kBytesPerLine) {
    const std::string_view part = bytes.substr(start, kBytesPerLine);
    if (start > 0) text += '\n';
    std::string padded(part);
    const std::size_t padding = (3 - part.size() % 3) % 3;
    padded.append(padding, '\0');  // the iterators would read past an incomplete group of three bytes
    std::copy_n(Base64(padded.c_str()), padded.size() / 3 * 4 - padding, std::back_inserter(text));
    text.append(padding, '=');
  }
  return text;
}

class Walker {
 public:
  Walker(JsonVisitor& visitor, std::size_t size, bool bare_doubles)
      : visitor_(visitor), budget_(size), bare_doubles_(bare_doubles) {}

  void value(std::uint8_t type, Cursor in, int depth) {
    switch (type) {
      case kSmallObject:
      case kLargeObject:
      case kSmallArray:
      case kLargeArray:
        return container(in, type <= kLargeObject, type == kLargeObject || type == kLargeArray ? 4 : 2, depth + 1);
      case kLiteral: {
        const std::uint8_t literal = in.u8();
        if (literal > 2) in.fail("a literal is not known");
        return literal == 0 ? visitor_.null() : visitor_.boolean(literal == 1);
      }
      case kInt16:
        return visitor_.integer(in.little_signed(2));
      case kUint16:
        return visitor_.integer(in.u16());
      case kInt32:
        return visitor_.integer(in.little_signed(4));
      case kUint32:
        return visitor_.integer(in.u32());
      case kInt64:
        return visitor_.integer(in.little_signed(8));
      case kUint64: {
        const std::uint64_t number = in.u64();
        if (number > std::numeric_limits<std::int64_t>::max()) return visitor_.number(std::to_string(number));
        return visitor_.integer(static_cast<std::int64_t>(number));
      }
      case kDouble: {
        const auto number = std::bit_cast<double>(in.u64());
        if (!std::isfinite(number)) in.fail("a number is not finite");
        return visitor_.number(double_text(number, bare_doubles_));
      }
      case kString:
        return visitor_.string(sized_part(in).rest());
      case kOpaque: {
        const std::uint8_t column_type = in.u8();
        return opaque(column_type, sized_part(in));
      }
      default:
        in.fail("a value's type " + std::to_string(type) + " is not known");
    }
  }

 private:
  // Counts the bytes visited against the document's size. In a valid document values do not overlap; in a damaged one,
  // offsets that all point at one nested value would make the walk exponential.
  void spend(const Cursor& in, std::uint64_t bytes) {
    if (bytes > budget_) in.fail("its values overlap");
    budget_ -= bytes;
  }

  // The size comes in groups of seven bits, lowest first.
  Cursor sized_part(Cursor& in) {
    std::uint64_t size = 0;
    for (unsigned shift = 0;; shift += 7) {
      if (shift > 28) in.fail("a length is too long");
      const std::uint8_t group = in.u8();
      size |= std::uint64_t{group & 0x7fU} << shift;
      if (group < 0x80) break;
    }
    const Cursor part = in.part(size);
    spend(in, size);
    return part;
  }

  void container(Cursor in, bool is_object, std::size_t width, int depth) {
    if (depth > kMaxJsonDepth) {
      throw Error("a JSON document is nested deeper than the limit of " + std::to_string(kMaxJsonDepth) + " levels");
    }
    Cursor head = in;
    const std::uint64_t count = head.little(width);
    const Cursor whole = in.part(head.little(width));
    const auto at = [&](std::uint64_t offset) {
      Cursor there = whole;
      there.skip(offset);
      return there;
    };
    Cursor tables = at(2 * width);
    Cursor keys = tables.part(is_object ? count * (width + 2) : 0);
    Cursor values = tables.part(count * (width + 1));
    spend(in, keys.size() + values.size());

    is_object ? visitor_.begin_object(count) : visitor_.begin_array(count);
    while (!values.empty()) {
      if (is_object) {
        Cursor name = at(keys.little(width));
        const std::string_view key = name.bytes(keys.u16());
        spend(in, key.size());
        visitor_.key(key);
      }
      const std::uint8_t type = values.u8();
      Cursor entry = values.part(width);
      const bool inlined = type >= kLiteral && type <= (width == 4 ? kUint32 : kUint16);
      value(type, inlined ? entry : at(entry.little(width)), depth);
    }
    is_object ? visitor_.end_object() : visitor_.end_array();
  }

  void opaque(std::uint8_t column_type, Cursor in) {
    switch (static_cast<WireType>(column_type)) {
      case WireType::kDecimal: {
        const unsigned precision = in.u8();
        const unsigned scale = in.u8();
        std::array<char, decimal_text_size(kMaxDecimalDigits)> buffer{};
        return visitor_.number(read_decimal(in, precision, scale, buffer.data()));
      }
      case WireType::kDate:
        return visitor_.string(datetime_text(read_json_datetime(in), false));
      case WireType::kOldDateTime:
      case WireType::kOldTimestamp:
        return visitor_.string(datetime_text(read_json_datetime(in), true));
      case WireType::kOldTime:
        return visitor_.string(time_text(read_json_time(in)));
      default:
        return visitor_.string(opaque_text(column_type, in.rest()));
    }
  }

  JsonVisitor& visitor_;
  std::uint64_t budget_;
  bool bare_doubles_;
};

}  // namespace

void visit_json(JsonBinary document, JsonVisitor& visitor) {
  if (document.bytes.empty()) return visitor.null();
  Cursor in(document.bytes, "JSON document");
  const std::uint8_t type = in.u8();
  Walker(visitor, in.size(), document.bare_doubles).value(type, in, 0);
}

}  // namespace cdc::binlog
