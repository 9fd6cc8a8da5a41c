// Validates UTF-8 and folds its case, independently of the process's locale.
#include "worker/schema/text.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <clocale>
#include <cwctype>
#include <iterator>

namespace cdc::schema {
namespace {

using boost::locale::conv::utf_to_utf;

// The process's own locale is PostgreSQL's, and in a Turkish one "I" is not the capital of "i".
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

std::u32string code_points(std::string_view text) {
  return utf_to_utf<char32_t>(text.data(), text.data() + text.size());
}

bool is_utf8(std::string_view text) { return utf_to_utf<char>(code_points(text)) == text; }

std::string as_text(std::string_view bytes) {
  std::u32string points = code_points(bytes);
  std::erase(points, U'\0');
  return utf_to_utf<char>(points);
}

bool is_text(std::string_view bytes) { return as_text(bytes) == bytes; }

std::string fold_case(std::string_view text) {
  std::string folded(text);
  std::ranges::transform(folded, folded.begin(), lower);
  if (is_ascii(text)) return folded;
  static locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr) return folded;
  std::u32string points = code_points(folded);
  for (char32_t& point : points) point = towlower_l(point, unicode);
  return utf_to_utf<char>(points);
}

bool same_name(std::string_view a, std::string_view b) {
  if (std::ranges::equal(a, b, {}, lower, lower)) return true;
  return !is_ascii(a) && !is_ascii(b) && fold_case(a) == fold_case(b);
}

std::string hex(std::string_view bytes) {
  std::string digits;
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(digits));
  return digits;
}

}  // namespace cdc::schema
