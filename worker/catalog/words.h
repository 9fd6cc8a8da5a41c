// Enumerations that SQL and the catalog spell as words.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace cdc::catalog {

// The word's place among `words`, in any case and with white space around it. Raises, naming the argument and the
// choices, if it has none.
std::size_t parse_word(std::string_view argument, std::string_view word, std::span<const std::string_view> words);

// A message as it can be stored: valid UTF-8 with no zero byte, and at most `limit` bytes.
std::string storable(std::string_view message, std::size_t limit = 8000);

}  // namespace cdc::catalog
