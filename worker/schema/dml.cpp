// A table's name can only follow one of a few keywords, or a comma in a list that such a keyword began. So one pass
// with a little state for each level of parentheses finds them all.
#include "worker/schema/dml.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>

#include "worker/schema/tokens.h"

namespace cdc::schema {
namespace {

bool is_any(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

// Whether `name(` is syntax or a built-in function. The list is short on purpose: whatever it lacks is only suspected.
bool is_built_in(const Token& name, const Token& parenthesis) {
  if (is_any(name, {"VALUES",       "VALUE", "IN",    "AND",       "OR",
                    "NOT",          "ON",    "USING", "EXISTS",    "WHERE",
                    "AS",           "IF",    "WHEN",  "THEN",      "ELSE",
                    "SELECT",       "INDEX", "KEY",   "PARTITION", "CURRENT_TIMESTAMP",
                    "UTC_TIMESTAMP"})) {
    return true;
  }
  // With a space before the parenthesis, some of these names mean a stored function.
  return name.end == parenthesis.begin &&
         is_any(name, {"NOW", "SYSDATE", "UNIX_TIMESTAMP", "FROM_UNIXTIME", "CONCAT", "IFNULL", "COALESCE", "ROUND",
                       "FLOOR", "CAST", "CONVERT", "UUID", "NAME_CONST", "COUNT", "MIN", "MAX", "SUM"});
}

class Scanner {
 public:
  Scanner(std::string_view sql, const Dialect& dialect) : in_(sql, dialect) {}

  std::optional<DmlNames> scan() {
    while (in_.accept("SET STATEMENT")) {
      while (!in_.accept("FOR")) in_.skip();
    }
    if (!in_.at_any({"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "CREATE", "WITH"})) return std::nullopt;
    while (!in_.at_end()) {
      if (expects_table_) {
        take_table();
      } else {
        take_other();
      }
    }
    return std::move(names_);
  }

 private:
  struct Level {
    bool is_query = false;  // so FROM begins its tables, unlike that of EXTRACT(YEAR FROM d)
    bool in_table_list = false;
    bool has_join = false;
    std::string defines = {};  // the common table expression whose body this is
  };

  void take_table() {
    if (in_.accept_any({"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "TABLE", "IF NOT EXISTS"}))
      return;
    if (in_.accept("(")) return levels_.push_back({.in_table_list = true});
    expects_table_ = false;
    if (in_.accept("DUAL") || in_.at_any({"SELECT", "WITH", "VALUES"})) return;
    const bool is_qualified = in_.peek(1).is(".") || in_.at(".");
    TableName name = in_.table_name();
    if (!is_qualified && std::ranges::count(common_tables_, name.table) != 0) return;
    if (std::ranges::count(names_.tables, name) == 0) names_.tables.push_back(std::move(name));
  }

  void take_other() {
    Token token = in_.take();
    const bool is_member = previous_.is(".") || previous_.is("@");  // as in t.from or @set, where no word is a keyword
    if (token.is("(")) {
      open_level();
    } else if (token.is(")")) {
      close_level();
    } else if (token.is(",")) {
      expects_table_ = levels_.back().in_table_list;
    } else if (token.is_name()) {
      if (!is_member) take_keyword(token);
      const bool is_call = !expects_table_ && in_.peek().is("(");
      if (is_call && (is_member || !is_built_in(token, in_.peek()))) names_.may_call_stored_function = true;
    }
    before_previous_ = std::exchange(previous_, std::move(token));
  }

  void take_keyword(const Token& word) {
    Level& level = levels_.back();
    // FOR begins an index hint, as in USE INDEX FOR ORDER BY, or a locking clause.
    if (word.kind != Token::Kind::kWord || previous_.is("FOR")) return;
    if (!has_verb_ && levels_.size() == 1 &&
        is_any(word, {"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "CREATE"})) {
      has_verb_ = true;
      level.is_query = word.is("DELETE");
      level.in_table_list = word.is("UPDATE");
      expects_table_ = is_any(word, {"INSERT", "REPLACE", "UPDATE"});
    } else if (word.is("SELECT")) {
      level.is_query = true;
      level.in_table_list = false;
    } else if ((word.is("FROM") && level.is_query) || (word.is("USING") && level.in_table_list && !level.has_join)) {
      expects_table_ = level.in_table_list = true;
    } else if (word.is("JOIN") || (word.is("STRAIGHT_JOIN") && level.in_table_list)) {
      expects_table_ = level.has_join = true;
    } else if (word.is("TABLE")) {
      expects_table_ = true;
    } else if (is_any(word, {"WHERE", "SET", "GROUP", "HAVING", "ORDER", "LIMIT", "UPDATE"})) {
      level.in_table_list = false;
    }
  }

  void open_level() {
    const bool is_common_table = !has_verb_ && levels_.size() == 1 && previous_.is("AS") && before_previous_.is_name();
    levels_.push_back({.defines = is_common_table ? before_previous_.text : ""});
  }

  // Inside its own body, the name of a common table expression still means a real table.
  void close_level() {
    if (levels_.size() == 1) in_.fail("no more closing parentheses");
    if (!levels_.back().defines.empty()) common_tables_.push_back(std::move(levels_.back().defines));
    levels_.pop_back();
  }

  Tokens in_;
  DmlNames names_;
  std::vector<Level> levels_{1};
  std::vector<std::string> common_tables_;
  Token previous_, before_previous_;
  bool has_verb_ = false;
  bool expects_table_ = false;
};

}  // namespace

std::optional<DmlNames> names_in_dml(std::string_view utf8_sql, const Dialect& dialect) {
  try {
    return Scanner(utf8_sql, dialect).scan();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace cdc::schema
