// A bounds-checked reader of bytes. All binlog parsing goes through it, so malformed input throws Error and never reads
// past its buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "worker/binlog/error.h"

namespace cdc::binlog {

class Cursor {
 public:
  // `what` names the input in errors, and must outlive the cursor.
  Cursor(std::string_view bytes, const char* what) : rest_(bytes), what_(what) {}

  bool empty() const { return rest_.empty(); }
  std::size_t size() const { return rest_.size(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(std::uint64_t count) {
    if (count > rest_.size()) [[unlikely]] {
      fail("it ends too soon");
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  void skip(std::uint64_t count) { bytes(count); }
  Cursor part(std::uint64_t count) { return {bytes(count), what_}; }

  // Integers of up to eight bytes.
  std::uint64_t little(std::size_t width) {
    const std::string_view digits = bytes(width);
    std::uint64_t value = 0;
    for (std::size_t i = width; i-- > 0;) value = value << 8 | static_cast<unsigned char>(digits[i]);
    return value;
  }
  std::int64_t little_signed(std::size_t width) {
    const std::size_t unused = 64 - 8 * width;
    return static_cast<std::int64_t>(little(width) << unused) >> unused;
  }
  std::uint64_t big(std::size_t width) {
    std::uint64_t value = 0;
    for (const char digit : bytes(width)) value = value << 8 | static_cast<unsigned char>(digit);
    return value;
  }
  std::uint8_t u8() { return static_cast<std::uint8_t>(bytes(1)[0]); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(little(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(little(4)); }
  std::uint64_t u64() { return little(8); }

  // The client protocol's length-encoded integer.
  std::uint64_t packed() {
    const std::uint8_t first = u8();
    if (first < 251) return first;
    if (first == 251 || first == 255) fail("a length is not a number");
    return little(first == 252 ? 2 : first == 253 ? 3 : 8);
  }
  std::string_view packed_bytes() { return bytes(packed()); }

  // The integer of MySQL's serialization library: each low bit that is set in the first byte adds a byte.
  std::uint64_t varint() {
    const std::uint8_t first = u8();
    if (first == 0xff) return u64();
    std::size_t more = 0;
    while ((first >> more & 1) != 0) ++more;
    return (little(more) << 8 | first) >> (more + 1);
  }

  std::string_view until_nul() {
    const std::string_view text = bytes(rest_.find('\0'));
    skip(1);
    return text;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view why) const {
    throw Error(std::string("malformed ") + what_ + ": " + std::string(why));
  }

 private:
  std::string_view rest_;
  const char* what_;
};

// The inverse of Cursor::little.
inline void append_little(std::string& out, std::uint64_t value, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

}  // namespace cdc::binlog
