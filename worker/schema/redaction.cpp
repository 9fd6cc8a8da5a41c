// Rewrites a statement token by token, with a question mark for each string and number.
#include "worker/schema/redaction.h"

#include <algorithm>

#include "worker/schema/lexer.h"
#include "worker/schema/text.h"

namespace cdc::schema {

std::string redacted(std::string_view sql, const std::vector<std::string>& names, const Dialect& dialect) {
  if (names.empty()) return std::string(sql);
  const std::string folded = fold_case(sql);
  const auto is_named = [&](const std::string& name) {
    // A quote in a name is doubled in the text.
    return folded.find(fold_case(name.substr(0, name.find_first_of("`\"")))) != std::string::npos;
  };
  if (std::ranges::none_of(names, is_named)) return std::string(sql);

  std::string text;
  std::size_t end = 0;
  Lexer lexer(sql, dialect);
  for (Token token = lexer.next(); token.kind != Token::Kind::kEnd; token = lexer.next()) {
    if (!text.empty() && token.begin > end) text += ' ';
    end = token.end;
    const bool is_kept = token.is_name() || token.kind == Token::Kind::kSymbol;
    text += is_kept ? sql.substr(token.begin, token.end - token.begin) : "?";
    if (token.kind == Token::Kind::kBroken) break;
  }
  return text;
}

}  // namespace cdc::schema
