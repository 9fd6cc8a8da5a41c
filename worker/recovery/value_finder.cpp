// A value is cut into pieces at each character that SQL writes as an escape, and each piece is looked for alone.
#include "worker/recovery/value_finder.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "worker/schema/text.h"

namespace cdc::recovery {
namespace {

// PostgreSQL's errors quote the first 64 bytes of a value.
constexpr std::size_t kLongestPiece = 48;
// A shorter piece is found only as a whole word, so that "Anna" is not in "Hannah".
constexpr std::size_t kShortestInsideWord = 12;
constexpr std::ptrdiff_t kFewestInOutline = 4;  // letters and digits
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_byte(char c) { return is_decimal_digit(c) || (c >= 'a' && c <= 'z'); }

// Also returns where something was left out, since a word can end there.
std::string simplified(std::string_view text, std::vector<bool>* gaps = nullptr) {
  std::string simple;
  if (gaps != nullptr) gaps->assign(text.size() + 1, false);
  for (const char c : text) {
    if (c != '\\' && c != '\'' && c != '"') {
      simple += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (gaps != nullptr) {
      (*gaps)[simple.size()] = true;
    }
  }
  return simple;
}

// What is left of a text that was sent in another character set than UTF-8: each run of other characters is one mark.
std::string ascii_outline(std::string_view text) {
  std::string outline;
  for (const char c : text) {
    const bool is_ascii = static_cast<unsigned char>(c) < 0x80;
    if (is_ascii || !outline.ends_with('\xFF')) outline += is_ascii ? c : '\xFF';
  }
  return outline;
}

// The bytes of a bytea or a uuid.
std::optional<std::string> bytes_of(std::string_view value) {
  std::string digits(value.starts_with("\\x") ? value.substr(2) : value);
  if (!value.starts_with("\\x") && (std::erase(digits, '-') != 4 || digits.size() != 32)) return std::nullopt;
  std::string bytes;
  for (std::size_t i = 0; i + 1 < digits.size() && bytes.size() < kLongestPiece; i += 2) {
    unsigned char byte = 0;
    if (std::from_chars(&digits[i], &digits[i] + 2, byte, 16).ptr != &digits[i] + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

void ValueFinder::add(std::string_view value) {
  const std::optional<std::string> bytes = bytes_of(value);
  const std::string_view raw = bytes ? *bytes : value;
  add_pieces(value);
  if (bytes) add_pieces(raw);
  if (!schema::is_ascii(value)) {
    const std::string folded = schema::fold_case(value);
    add_pieces(folded);
    const std::string_view start = std::string_view(folded).substr(0, kLongestPiece);
    if (std::ranges::count_if(start, is_word_byte) >= kFewestInOutline) add_pieces(ascii_outline(value));
  }
  if (raw.size() >= kShortestInsideWord / 2) add_pieces(schema::hex(raw.substr(0, kLongestPiece)));
  // JSON has a T where SQL has a space, and statements often leave out the fraction and the zone.
  if (value.size() >= 19 && value[4] == '-' && value[10] == 'T') {
    add_pieces(std::string(value.substr(0, 10)) + ' ' + std::string(value.substr(11, 8)));
  }
}

void ValueFinder::add_pieces(std::string_view text) {
  const auto add_piece = [&](std::string_view raw) {
    std::string piece = simplified(raw.substr(0, 2 * kLongestPiece)).substr(0, kLongestPiece);
    const bool is_number = piece.find_first_not_of("0123456789.-") == std::string::npos;
    if (piece.empty() || piece.size() < shortest_ + (is_number && shortest_ > 1 ? 2 : 0)) return;
    lengths_[static_cast<unsigned char>(piece.front())].insert(piece.size());
    pieces_.insert(std::move(piece));
  };
  add_piece(text);
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const bool is_replaced = text.substr(i).starts_with(kReplacement);
    if (i < text.size() && static_cast<unsigned char>(text[i]) >= ' ' && !is_replaced) continue;
    if (i >= start + 4) add_piece(text.substr(start, i - start));
    start = i + (is_replaced ? kReplacement.size() : 1);
  }
}

bool ValueFinder::is_in(std::string_view text) const {
  if (pieces_.empty()) return false;
  if (has_piece(text)) return true;
  if (schema::is_ascii(text)) return false;
  return has_piece(schema::fold_case(text)) ||
         (text.find(kReplacement) != std::string_view::npos && has_piece(ascii_outline(text)));
}

bool ValueFinder::has_piece(std::string_view text) const {
  std::vector<bool> gaps;
  const std::string simple = simplified(text, &gaps);
  const auto is_word_edge = [&](std::size_t at) {
    // After a gap, one letter may be the rest of an escape such as \n.
    return at == 0 || at == simple.size() || gaps[at] || gaps[at - 1] || !is_word_byte(simple[at - 1]) ||
           !is_word_byte(simple[at]);
  };
  for (std::size_t start = 0; start < simple.size(); ++start) {
    for (const std::size_t length : lengths_[static_cast<unsigned char>(simple[start])]) {
      if (start + length > simple.size()) break;
      if (length < kShortestInsideWord && !(is_word_edge(start) && is_word_edge(start + length))) continue;
      if (pieces_.contains(std::string_view(simple).substr(start, length))) return true;
    }
  }
  return false;
}

}  // namespace cdc::recovery
