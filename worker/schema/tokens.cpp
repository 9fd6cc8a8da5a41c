// Matches and consumes tokens for the parsers, lexing each only when it is first asked for.
#include "worker/schema/tokens.h"

#include <algorithm>
#include <utility>

#include "worker/schema/numbers.h"
#include "worker/schema/text.h"

namespace cdc::schema {

using Kind = Token::Kind;

const Token& Tokens::peek(std::size_t ahead) {
  while (ahead_.size() <= ahead) {
    ahead_.push_back(lexer_.next());
    if (ahead_.back().kind == Kind::kBroken) throw Error("a quotation has no end");
  }
  return ahead_[ahead];
}

Token Tokens::take() {
  if (peek().kind == Kind::kEnd) fail("more");
  Token token = std::move(ahead_.front());
  ahead_.pop_front();
  taken_end_ = token.end;
  return token;
}

bool Tokens::at_end() { return peek().kind == Kind::kEnd || (peek().is(";") && peek(1).kind == Kind::kEnd); }

std::size_t Tokens::match(std::string_view phrase) {
  for (std::size_t count = 0;;) {
    const std::size_t space = phrase.find(' ');
    if (!peek(count++).is(phrase.substr(0, space))) return 0;
    if (space == std::string_view::npos) return count;
    phrase.remove_prefix(space + 1);
  }
}

bool Tokens::at(std::string_view phrase) { return match(phrase) != 0; }

bool Tokens::at_any(std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return at(phrase); });
}

bool Tokens::accept(std::string_view phrase) {
  const std::size_t count = match(phrase);
  for (std::size_t i = 0; i < count; ++i) take();
  return count != 0;
}

bool Tokens::accept_any(std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return accept(phrase); });
}

void Tokens::expect(std::string_view phrase) {
  if (!accept(phrase)) fail(phrase);
}

void Tokens::expect_end() {
  if (!at_end()) fail("the end");
}

std::string Tokens::name() {
  if (!peek().is_name() || peek().text.empty()) fail("a name");
  return take().text;
}

std::string Tokens::setting() {
  accept("=");
  return fold_case(peek().kind == Kind::kString ? take().text : name());
}

std::string Tokens::database_name() { return dialect_.lower_case_table_names ? fold_case(name()) : name(); }

TableName Tokens::table_name() { return table_name(dialect_.database); }

TableName Tokens::table_name(const std::string& default_database) {
  accept(".");
  std::string first = database_name();
  if (accept(".")) return {std::move(first), database_name()};
  return {dialect_.lower_case_table_names ? fold_case(default_database) : default_database, std::move(first)};
}

std::uint32_t Tokens::number() {
  const auto value = parse_number<std::uint32_t>(peek().text);
  if (peek().kind != Kind::kNumber || !value) fail("a whole number");
  take();
  return *value;
}

void Tokens::skip() {
  if (at(")")) fail("a value");
  std::size_t depth = 0;
  do {
    const Token token = take();
    if (token.is("(")) ++depth;
    if (token.is(")")) --depth;
  } while (depth != 0);
}

void Tokens::fail(std::string_view expected) {
  constexpr std::size_t kLongestShown = 64;
  const Token& token = peek();
  // A string may be a password or personal data, and the message goes to logs.
  const bool shown = token.kind != Kind::kString && token.kind != Kind::kBytes && token.text.size() <= kLongestShown &&
                     is_text(token.text);
  const std::string found = token.kind == Kind::kEnd ? "the end" : shown ? '"' + token.text + '"' : "a value";
  throw Error("expected " + std::string(expected) + " but found " + found + " at byte " + std::to_string(token.begin));
}

}  // namespace cdc::schema
