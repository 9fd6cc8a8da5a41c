// Words and messages on their way into the catalog.
#include "worker/catalog/words.h"

#include <algorithm>

#include "worker/binlog/charset.h"
#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <mb/pg_wchar.h>
}

namespace cdc::catalog {

std::size_t parse_word(std::string_view argument, std::string_view word, std::span<const std::string_view> words) {
  constexpr std::string_view kWhiteSpace = " \t\n\r\f\v";
  std::string_view bare = word.substr(0, word.find_last_not_of(kWhiteSpace) + 1);
  bare.remove_prefix(std::min(bare.find_first_not_of(kWhiteSpace), bare.size()));
  // Only ASCII is folded: in a Turkish locale, the lower case of 'IGNORE' is not 'ignore'.
  const auto found = std::ranges::find_if(words, [&](std::string_view choice) {
    return std::ranges::equal(bare, choice, {}, pg_ascii_tolower, pg_ascii_tolower);
  });
  if (found != words.end()) return found - words.begin();
  std::string choices;
  for (const std::string_view& choice : words) {
    if (!choices.empty()) choices += &choice == &words.back() ? " or " : ", ";
    choices += "'" + std::string(choice) + "'";
  }
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  "invalid value for " + std::string(argument) + ": \"" + std::string(word) + "\"", {},
                  "Use " + choices + ".");
}

std::string storable(std::string_view message, std::size_t limit) {
  binlog::Arena arena;
  const std::string_view clean = binlog::clean_utf8(message.substr(0, limit), arena).text;
  return std::string(clean.substr(
      0, pg_encoding_mbcliplen(PG_UTF8, clean.data(), static_cast<int>(clean.size()), static_cast<int>(limit))));
}

}  // namespace cdc::catalog
