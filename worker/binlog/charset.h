// Text from any of MySQL's character sets to valid UTF-8, as SELECT shows it.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "worker/binlog/error.h"
#include "worker/binlog/value.h"
#include "worker/schema/table.h"

namespace cdc::binlog {

struct Converted {
  std::string_view text;  // the input itself where that is right already, else in the arena
  bool replaced = false;  // a character was lost
};

// Not thread-safe: a converter may keep iconv state.
class CharsetConverter {
 public:
  // Takes the name as in schema::Column. Throws Error for one that it does not know. "binary" is read as UTF-8.
  explicit CharsetConverter(std::string_view charset);
  CharsetConverter(CharsetConverter&& other) noexcept;
  CharsetConverter& operator=(CharsetConverter&& other) noexcept;
  ~CharsetConverter();

  // Invalid bytes become U+FFFD. So does U+0000, which PostgreSQL cannot hold. A well-formed code to which the
  // character set gives no character becomes "?", as in SELECT.
  Converted to_utf8(std::string_view bytes, Arena& arena) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The same for text that is meant as UTF-8 already.
Converted clean_utf8(std::string_view bytes, Arena& arena);

// Empty if the id is not known. The three-byte UTF-8 is "utf8mb3".
std::string_view charset_of_collation(std::uint32_t id, schema::Flavor flavor);

}  // namespace cdc::binlog
