// Cuts SQL into tokens as the server did: it drops comments, and reads those version comments that the server ran.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "worker/schema/dialect.h"

namespace cdc::schema {

struct Token {
  enum class Kind { kEnd, kWord, kQuoted, kString, kBytes, kNumber, kSymbol, kBroken };
  Kind kind = Kind::kEnd;
  std::string text;  // without quotes and escapes
  std::size_t begin = 0;
  std::size_t end = 0;

  bool is_name() const { return kind == Kind::kWord || kind == Kind::kQuoted; }
  bool is(std::string_view keyword_or_symbol) const;
};

class Lexer {
 public:
  Lexer(std::string_view sql, const Dialect& dialect) : sql_(sql), dialect_(dialect) {}

  // After a kBroken token, such as a quote with no end, it goes on with the names that the rest may hold.
  Token next();

 private:
  char at(std::size_t offset) const { return place_ + offset < sql_.size() ? sql_[place_ + offset] : '\0'; }
  void skip_blanks();
  void enter_comment();
  void skip_past(std::string_view end);
  Token::Kind read(std::string& text);
  Token::Kind read_quoted(std::string& text);
  bool read_bytes(std::string& text);
  bool read_number(std::string& text);

  std::string_view sql_;
  const Dialect& dialect_;
  std::size_t place_ = 0;
  std::size_t name_end_ = std::string_view::npos;
  bool in_version_comment_ = false;
  bool broken_ = false;
};

}  // namespace cdc::schema
