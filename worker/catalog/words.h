// Prepares text for the catalog: keywords that stand for an enumeration, and messages that may hold any bytes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace cdc::catalog {

// The index of `word` in `words`, ignoring case and surrounding white space. Otherwise raises an error that names the
// argument and the choices.
std::size_t parse_word(std::string_view argument, std::string_view word, std::span<const std::string_view> words);

// A message as it can be stored: valid UTF-8 with no zero byte, and at most `limit` bytes.
std::string storable(std::string_view message, std::size_t limit = 8000);

}  // namespace cdc::catalog
