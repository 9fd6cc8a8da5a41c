// A cursor over a statement's tokens, for the parsers. It lexes only as far as it is asked, so that a huge INSERT
// costs one word. Nothing that uses it recurses: nested parentheses are only ever skipped, with a counter.
#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>

#include "worker/schema/lexer.h"

namespace cdc::schema {

// A phrase is keywords or symbols with one space between them. What cannot be taken as asked throws Error.
class Tokens {
 public:
  Tokens(std::string_view sql, const Dialect& dialect) : sql_(sql), dialect_(dialect), lexer_(sql, dialect) {}

  const Dialect& dialect() const { return dialect_; }
  bool mariadb() const { return dialect_.flavor == Flavor::kMariaDb; }

  const Token& peek(std::size_t ahead = 0);
  Token take();
  bool at_end();
  bool at(std::string_view phrase);
  bool at_any(std::initializer_list<std::string_view> phrases);
  bool accept(std::string_view phrase);
  bool accept_any(std::initializer_list<std::string_view> phrases);
  void expect(std::string_view phrase);
  void expect_end();

  std::string name();
  std::string setting();  // a name or string after an optional "=", in lower case
  std::string database_name();
  TableName table_name();
  TableName table_name(const std::string& default_database);
  std::uint32_t number();
  void skip();  // a token, or all of a group in parentheses
  std::string text_since(std::size_t begin) const { return std::string(sql_.substr(begin, taken_end_ - begin)); }

  [[noreturn]] void fail(std::string_view expected);

 private:
  std::size_t match(std::string_view phrase);

  std::string_view sql_;
  const Dialect& dialect_;
  Lexer lexer_;
  std::deque<Token> ahead_;
  std::size_t taken_end_ = 0;
};

}  // namespace cdc::schema
