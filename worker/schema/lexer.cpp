// Reads words, quoted texts, numbers and comments as MySQL's lexer does.
#include "worker/schema/lexer.h"

#include <algorithm>
#include <charconv>

#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_byte(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || c == '_' || c == '$' || is_digit(c) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }

void append_escape(char c, std::string& text) {
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1a", 6);
  if (c == '%' || c == '_') text += '\\';
  const std::size_t found = kLetters.find(c);
  text += found == std::string_view::npos ? c : kMeanings[found];
}

// Digits in base 2 or 16 as bytes, aligned to the right.
bool decode(std::string_view digits, int base, std::string& bytes) {
  const std::size_t per_byte = base == 2 ? 8 : 2;
  while (!digits.empty()) {
    const std::size_t count = (digits.size() - 1) % per_byte + 1;
    unsigned char byte = 0;
    if (std::from_chars(digits.data(), digits.data() + count, byte, base).ptr != digits.data() + count) return false;
    bytes += static_cast<char>(byte);
    digits.remove_prefix(count);
  }
  return true;
}

}  // namespace

bool Token::is(std::string_view keyword_or_symbol) const {
  return (kind == Kind::kWord || kind == Kind::kSymbol) && same_name(keyword_or_symbol, text);
}

Token Lexer::next() {
  skip_blanks();
  Token token;
  token.begin = place_;
  token.kind = read(token.text);
  token.end = place_;
  if (token.is_name()) name_end_ = place_;
  return token;
}

void Lexer::skip_past(std::string_view end) {
  const std::size_t found = sql_.find(end, place_);
  place_ = found == std::string_view::npos ? sql_.size() : found + end.size();
}

void Lexer::skip_blanks() {
  while (place_ < sql_.size()) {
    if (is_blank(at(0))) {
      ++place_;
    } else if (at(0) == '#' || (at(0) == '-' && at(1) == '-' && is_blank(at(2)))) {
      skip_past("\n");
    } else if (at(0) == '/' && at(1) == '*') {
      enter_comment();
    } else if (in_version_comment_ && at(0) == '*' && at(1) == '/') {
      in_version_comment_ = false;
      place_ += 2;
    } else {
      return;
    }
  }
}

void Lexer::enter_comment() {
  place_ += 2;
  const bool mariadb = dialect_.flavor == Flavor::kMariaDb;
  const bool own = mariadb && at(0) == 'M' && at(1) == '!';
  if (!own && at(0) != '!') return skip_past("*/");
  place_ += own ? 2 : 1;

  std::size_t digits = 0;
  while (digits < 6 && is_digit(at(digits))) ++digits;
  if (digits == 6 && !mariadb && (dialect_.version < 80034 || !is_blank(at(6)))) digits = 5;
  if (digits >= 5) {
    std::uint32_t version = 0;
    std::from_chars(&sql_[place_], &sql_[place_] + digits, version);
    // MariaDB ignores version comments for MySQL 5.7 and later, although its own numbers are higher.
    const bool for_mysql = mariadb && !own && version >= 50700 && version <= 99999;
    if (version > dialect_.version || for_mysql) return skip_past("*/");
    place_ += digits;
  }
  in_version_comment_ = true;
}

Kind Lexer::read(std::string& text) {
  if (place_ == sql_.size()) return Kind::kEnd;
  const char first = at(0);
  if (!broken_ && (first == '`' || first == '\'' || first == '"')) return read_quoted(text);

  // In db.1e3 and db.0x1 the table's name is no number.
  const bool qualified = place_ > 0 && sql_[place_ - 1] == '.' && name_end_ == place_ - 1;
  if (!qualified && name_end_ != place_) {
    if (read_bytes(text)) return Kind::kBytes;
    if (read_number(text)) return Kind::kNumber;
  }
  const std::size_t begin = place_++;
  while (is_word_byte(first) && is_word_byte(at(0))) ++place_;
  text = sql_.substr(begin, place_ - begin);
  return is_word_byte(first) ? Kind::kWord : Kind::kSymbol;
}

Kind Lexer::read_quoted(std::string& text) {
  const char quote = at(0);
  const bool name = quote == '`' || (quote == '"' && (dialect_.sql_mode & kAnsiQuotes) != 0);
  const bool escapes = !name && (dialect_.sql_mode & kNoBackslashEscapes) == 0;
  const std::size_t begin = ++place_;
  while (place_ < sql_.size()) {
    const char c = sql_[place_++];
    if (c == quote) {
      if (at(0) != quote) return name ? Kind::kQuoted : Kind::kString;
      ++place_;
    } else if (c == '\\' && escapes && place_ < sql_.size()) {
      append_escape(sql_[place_++], text);
      continue;
    }
    text += c;
  }
  place_ = begin;
  broken_ = true;
  text = quote;
  return Kind::kBroken;
}

bool Lexer::read_bytes(std::string& text) {
  const bool quoted = at(1) == '\'';
  if (!quoted && at(0) != '0') return false;
  const int letter = quoted ? at(0) | 0x20 : at(1);
  if (letter != 'x' && letter != 'b') return false;
  std::size_t end = 2;
  while (is_word_byte(at(end))) ++end;
  if (quoted ? at(end) != '\'' : end == 2) return false;
  std::string bytes;
  if (!decode(sql_.substr(place_ + 2, end - 2), letter == 'x' ? 16 : 2, bytes)) return false;
  text = bytes;
  place_ += end + (quoted ? 1 : 0);
  return true;
}

bool Lexer::read_number(std::string& text) {
  if (!is_digit(at(0)) && !(at(0) == '.' && is_digit(at(1)))) return false;
  std::size_t end = 0;
  const auto skip_digits = [&] {
    while (is_digit(at(end))) ++end;
  };
  skip_digits();
  const std::size_t whole = end;
  if (at(end) == '.') {
    ++end;
    skip_digits();
  }
  const std::size_t sign = at(end + 1) == '+' || at(end + 1) == '-' ? 1 : 0;
  if ((at(end) | 0x20) == 'e' && is_digit(at(end + 1 + sign))) {
    end += 1 + sign;
    skip_digits();
  }
  if (end == whole && is_word_byte(at(end))) return false;  // a name may begin with digits
  text = sql_.substr(place_, end);
  place_ += end;
  return true;
}

}  // namespace cdc::schema
