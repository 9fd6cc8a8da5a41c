// The grammar of expressions, by recursive descent from the loosest operator to the tightest. There is no syntax tree:
// each rule returns its translation.
#include "worker/translate/translate.h"

#include <algorithm>
#include <array>

#include "worker/schema/charsets.h"
#include "worker/schema/text.h"
#include "worker/schema/tokens.h"
#include "worker/translate/operand.h"

namespace cdc::translate {
namespace {

using TokenKind = schema::Token::Kind;

constexpr int kDeepestNesting = 64;
// Some translations repeat an operand, so nested calls can grow exponentially.
constexpr std::size_t kLongestSql = 1 << 20;

class Parser {
 public:
  Parser(std::string_view sql, State& state) : in_(sql, state.context.dialect), state_(state) {}

  Operand whole() {
    Operand result = expression();
    in_.expect_end();
    return result;
  }

  // For json_valid(c), also after "c IS NULL OR": NULL passes a check either way.
  // PostgreSQL 15 can tell that a text is JSON only by a cast that raises. That is right where false means refusal.
  std::optional<Operand> only_json_valid() {
    std::vector<std::string> words;
    for (std::size_t i = 0; in_.peek(i).kind != TokenKind::kEnd && words.size() <= 6; ++i) {
      if (in_.peek(i).is_name()) {
        words.push_back(schema::fold_case(in_.peek(i).text));
      } else if (!in_.peek(i).is("(") && !in_.peek(i).is(")")) {
        return std::nullopt;
      }
    }
    if (words.empty()) return std::nullopt;
    const std::string& name = words.back();
    using Words = std::vector<std::string>;
    if (words != Words{"json_valid", name} && words != Words{name, "is", "null", "or", "json_valid", name})
      return std::nullopt;
    const Operand text = column(name);
    if (text.kind == Kind::kJson) return boolean("true");
    state_.may_raise = true;
    return boolean("json_typeof(" + as_text(state_, text).sql + "::json) <> ''");
  }

 private:
  static Operand bounded(Operand operand) {
    if (operand.sql.size() > kLongestSql) refuse("it is too long");
    return operand;
  }

  template <typename Rule>
  Operand nested(Rule rule) {
    if (++depth_ > kDeepestNesting) refuse("it is nested too deeply");
    Operand result = bounded(rule());
    --depth_;
    return result;
  }

  // The lexer gives symbols one character at a time.
  std::string accept_symbol(std::initializer_list<std::string_view> wanted) {
    if (in_.peek().kind != TokenKind::kSymbol) return "";
    std::string ahead = in_.peek().text;
    for (std::size_t i = 1; i < 3 && in_.peek(i).kind == TokenKind::kSymbol && in_.peek(i).begin == in_.peek(i - 1).end;
         ++i) {
      ahead += in_.peek(i).text;
    }
    std::string symbol = ahead.substr(0, 1);
    for (const char* longer : {"<=>", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||"}) {
      if (symbol.size() == 1 && ahead.starts_with(longer)) symbol = longer;
    }
    if (std::ranges::count(wanted, symbol) == 0) return "";
    for (std::size_t i = 0; i < symbol.size(); ++i) in_.take();
    return symbol;
  }

  Operand expression() {
    return nested([&] { return logical(0); });
  }

  Operand logical(std::size_t level) {
    constexpr std::array<std::pair<const char*, const char*>, 3> kLevels{
        {{"OR", " OR "}, {"XOR", " <> "}, {"AND", " AND "}}};
    if (level == kLevels.size()) return negation();
    Operand left = logical(level + 1);
    while (in_.accept(kLevels[level].first)) {
      const std::string right = as_condition(state_, logical(level + 1));
      left = bounded(boolean(as_condition(state_, left) + kLevels[level].second + right));
    }
    return left;
  }

  Operand negated(const Operand& operand) { return boolean("NOT " + as_condition(state_, operand)); }

  Operand negation() {
    if (in_.accept("NOT")) return negated(nested([&] { return negation(); }));
    Operand left = predicate();
    for (;;) {
      if (in_.accept("IS")) {
        const std::string is = in_.accept("NOT") ? " IS NOT " : " IS ";
        if (in_.accept_any({"NULL", "UNKNOWN"})) {
          left = boolean(left.sql + is + "NULL");
        } else {
          if (!in_.at_any({"TRUE", "FALSE"})) in_.fail("NULL, TRUE or FALSE");
          left = boolean(as_condition(state_, left) + is + in_.take().text);
        }
      } else if (const std::string symbol = accept_symbol({"=", "<>", "!=", "<", "<=", ">", ">=", "<=>"});
                 !symbol.empty()) {
        const bool ordered = symbol == "<" || symbol == "<=" || symbol == ">" || symbol == ">=";
        const Operand right = predicate();
        left = bounded(boolean(join(comparable(state_, {left, right}, ordered),
                                    symbol == "<=>" ? " IS NOT DISTINCT FROM " : " " + symbol + " ")));
      } else {
        return left;
      }
    }
  }

  Operand predicate() {
    Operand left = binary(0);
    const bool negate =
        in_.at_any({"NOT IN", "NOT BETWEEN", "NOT LIKE", "NOT REGEXP", "NOT RLIKE"}) && in_.accept("NOT");
    if (in_.accept("IN")) {
      Operands all = arguments();
      if (all.empty()) in_.fail("a value");
      all.insert(all.begin(), left);
      all = comparable(state_, all, false);
      left = boolean(all[0].sql + " IN (" + join({all.begin() + 1, all.end()}, ", ") + ")");
    } else if (in_.accept("BETWEEN")) {
      const Operand low = binary(0);
      in_.expect("AND");
      const Operands all = comparable(state_, {left, low, binary(0)}, true);
      left = boolean(all[0].sql + " BETWEEN " + all[1].sql + " AND " + all[2].sql);
    } else if (in_.accept("LIKE")) {
      const Operand pattern = binary(0);
      left = like(state_, left, pattern, in_.accept("ESCAPE") ? std::optional(unary()) : std::nullopt);
    } else if (in_.accept_any({"REGEXP", "RLIKE"})) {
      left = matches(state_, left, binary(0), "");
    }
    return negate ? negated(left) : left;
  }

  enum Level { kBitOr, kBitAnd, kShift, kSum, kProduct, kBitXor, kLevelCount };

  std::string accept_operator(int level) {
    if (level == kProduct && in_.accept("DIV")) return "div";
    if (level == kProduct && in_.accept("MOD")) return "%";
    if (level == kProduct) return accept_symbol({"*", "/", "%"});
    if (level == kSum) return accept_symbol({"+", "-"});
    if (level == kShift) return accept_symbol({"<<", ">>"});
    return accept_symbol({level == kBitOr ? "|" : level == kBitAnd ? "&" : "^"});
  }

  Operand binary(int level) {
    if (level == kLevelCount) return unary();
    Operand left = binary(level + 1);
    for (std::string symbol; !(symbol = accept_operator(level)).empty();) {
      if (level == kSum && in_.accept("INTERVAL")) {
        const Operand count = expression();
        left = add_interval(state_, left, symbol, count, schema::fold_case(in_.name()));
      } else {
        const Operand right = binary(level + 1);
        left = bounded((level == kSum || level == kProduct ? arithmetic : bitwise)(state_, symbol, left, right));
      }
    }
    return left;
  }

  Operand unary() {
    if (const std::string symbol = accept_symbol({"-", "+", "!"}); !symbol.empty()) {
      const Operand operand = nested([&] { return unary(); });
      if (symbol != "-") return symbol == "!" ? negated(operand) : operand;
      Operand number = as_number(state_, operand);
      if (number.literal && !number.literal->starts_with('-')) return number_constant("-" + *number.literal);
      number.is_unsigned = false;
      return arithmetic(state_, "-", number_constant("0"), number);
    }
    Operand operand = primary();
    while (in_.accept("COLLATE")) {
      operand = as_text(state_, operand);
      operand.collation = in_.setting();
      operand.coercibility = Coercibility::kExplicit;
    }
    return operand;
  }

  Operand column(const std::string& name) {
    const auto place = schema::find_column(*state_.context.table, name);
    if (!place) refuse("it names " + schema::quote(name) + ", which is not a column that the account can see");
    const Operand value = read_column(state_, state_.context.table->columns[*place]);
    // SHOW CREATE TABLE prints these two operators as functions, but a statement in the binlog has them as written.
    if (!in_.accept("- >")) return value;
    const bool unquotes = in_.accept(">");
    const Operand member = call_function(state_, "json_extract", {value, nested([&] { return primary(); })});
    return unquotes ? call_function(state_, "json_unquote", {member}) : member;
  }

  Operand primary() {
    if (in_.accept("(")) {
      Operand inner = expression();
      in_.expect(")");
      return inner;
    }
    const schema::Token token = in_.take();
    if (token.kind == TokenKind::kNumber) return number_constant(token.text);
    if (token.kind == TokenKind::kString) return text_constant(token.text);
    if (token.kind == TokenKind::kBytes) return bytes_constant(token.text);
    if (token.kind == TokenKind::kQuoted) return column(token.text);
    if (token.kind != TokenKind::kWord) refuse("the operator " + token.text + " has no translation");

    const std::string word = schema::fold_case(token.text);
    if (word == "null") return {};
    if (word == "true" || word == "false") return {.kind = Kind::kBoolean, .sql = word};
    if (word == "case") return case_expression();
    if (in_.peek().kind == TokenKind::kString || in_.peek().kind == TokenKind::kBytes) return typed_literal(word);
    if (in_.at("(")) return function(word);
    if (schema::find_column(*state_.context.table, word)) return column(word);
    return call_function(state_, word, {});  // such as CURRENT_TIMESTAMP
  }

  Operand typed_literal(const std::string& word) {
    const std::string text = in_.take().text;
    if (word == "_binary") return bytes_constant(text);
    if (word == "date" || word == "timestamp") return as_local(state_, text_constant(text));
    if (word == "time") return as_time(text_constant(text));
    if (!word.starts_with("_utf8") &&
        !((word == "_latin1" || word == "_ascii" || word.starts_with("_cp") || word == "_gbk") &&
          schema::is_ascii(text))) {
      refuse("it has a string in the character set " + word.substr(1));
    }
    // The server prints a question mark for such a string's other characters. In a regular expression it is meant.
    if (!word.starts_with("_utf8") && text.find('?') != std::string::npos &&
        text.find_first_of("^$[") == std::string::npos) {
      refuse("the server does not print a string in the character set " + word.substr(1) + " as it is");
    }
    return text_constant(text);
  }

  Operands arguments() {
    Operands list;
    in_.expect("(");
    if (in_.accept(")")) return list;
    do {
      list.push_back(expression());
    } while (in_.accept(","));
    in_.expect(")");
    return list;
  }

  Operand function(const std::string& name) {
    if (name == "json_value" && !state_.mariadb()) refuse("the function json_value() has no translation");
    if (name != "cast" && name != "convert" && name != "trim" && name != "extract" && name != "timestampdiff") {
      return call_function(state_, name, arguments());
    }
    in_.expect("(");
    Operand result;
    if (name == "trim") {
      result = trim();
    } else if (name == "extract") {
      const std::string field = schema::fold_case(in_.name());
      in_.expect("FROM");
      result = call_function(state_, field, {expression()});
    } else if (name == "timestampdiff") {
      Operands all{text_constant(schema::fold_case(in_.name()))};
      while (in_.accept(",")) all.push_back(expression());
      result = call_function(state_, name, all);
    } else {
      result = expression();
      if (name == "cast") in_.expect("AS");
      result = in_.accept("USING") ? in_charset(result, in_.setting()) : cast(result);
    }
    in_.expect(")");
    return result;
  }

  Operand trim() {
    const std::string name = in_.at("LEADING") ? "ltrim" : in_.at("TRAILING") ? "rtrim" : "trim";
    in_.accept_any({"LEADING", "TRAILING", "BOTH"});
    Operands all{expression()};
    if (in_.accept("FROM")) all.insert(all.begin(), expression());
    return call_function(state_, name, all);
  }

  Operand in_charset(const Operand& operand, const std::string& charset) {
    if (charset == "binary") return as_bytes(state_, operand);
    Operand text = as_text(state_, operand);
    const bool fits = is_number(operand.kind) || is_moment(operand.kind) || text.collation.starts_with(charset + "_") ||
                      (text.literal && schema::is_ascii(*text.literal));
    if (!charset.starts_with("utf8") && !fits) refuse("it converts text to the character set " + charset);
    // The servers add such conversions to constants themselves, which must not outrank a column's collation.
    if (operand.kind != Kind::kText || operand.coercibility == Coercibility::kLiteral) {
      return Operand{.kind = Kind::kText, .sql = text.sql, .literal = text.literal};
    }
    text = text_like(text, text.sql);
    text.collation = schema::default_collation(charset == "utf8" ? "utf8mb3" : charset, state_.context.dialect);
    return text;
  }

  Operand cast(const Operand& operand) {
    const std::string type = schema::fold_case(in_.name());
    std::optional<std::uint32_t> length;
    std::uint32_t scale = 0;
    if (in_.accept("(")) {
      length = in_.number();
      if (in_.accept(",")) scale = in_.number();
      in_.expect(")");
    }
    if (in_.at("ARRAY")) refuse("it has several values for one row");
    if (type == "char") {
      Operand text = in_charset(operand, in_.accept("CHARSET") ? in_.setting() : "utf8mb4");
      if (in_.accept("BINARY")) text.collation = "utf8mb4_bin";
      if (in_.at("ARRAY")) refuse("it has several values for one row");
      if (!length) return text;
      if (text.kind != Kind::kText) refuse("it pads a binary string");
      return text_like(text, "left(" + text.sql + ", " + std::to_string(*length) + ")");
    }
    if (type == "signed" || type == "unsigned") {
      Operand number = as_integer(state_, parsed_as_number(state_, operand));
      if (type == "unsigned" && !number.is_unsigned) {
        number = {.kind = Kind::kInteger,
                  .sql = "((" + number.sql + " + 18446744073709551616) % 18446744073709551616)",
                  .wide = true};
      }
      number.is_unsigned = type == "unsigned";
      return number;
    }
    if (type == "decimal") {
      state_.may_raise = true;
      return {.kind = Kind::kDecimal,
              .sql = parsed_as_number(state_, operand).sql + "::numeric(" + std::to_string(length.value_or(10)) + ", " +
                     std::to_string(scale) + ")",
              .scale = static_cast<int>(scale)};
    }
    if (type == "double") return {.kind = Kind::kDouble, .sql = parsed_as_number(state_, operand).sql + "::float8"};
    if (type == "date") return as_moment(state_, operand, Kind::kDate);
    if (type == "datetime" && operand.scale <= static_cast<int>(length.value_or(0))) {
      Operand moment = as_moment(state_, operand, Kind::kDateTime);
      moment.scale = static_cast<int>(length.value_or(0));
      return moment;
    }
    if (type == "json") return as_json(state_, operand);
    refuse("this cast to " + type + " has no translation");
  }

  Operand case_expression() {
    const std::optional<Operand> subject = in_.at("WHEN") ? std::nullopt : std::optional(expression());
    std::vector<std::string> conditions;
    Operands results;
    do {
      in_.expect("WHEN");
      const Operand test = expression();
      conditions.push_back(subject ? join(comparable(state_, {*subject, test}, false), " = ")
                                   : as_condition(state_, test));
      in_.expect("THEN");
      results.push_back(expression());
    } while (in_.at("WHEN"));
    results.push_back(in_.accept("ELSE") ? expression() : Operand{});
    in_.expect("END");
    Operand result = unify(state_, results);
    result.sql = "(CASE";
    for (std::size_t i = 0; i < conditions.size(); ++i)
      result.sql += " WHEN " + conditions[i] + " THEN " + results[i].sql;
    result.sql += " ELSE " + results.back().sql + " END)";
    return result;
  }

  schema::Tokens in_;
  State& state_;
  int depth_ = 0;
};

Translation finish(const State& state, std::string sql) { return {std::move(sql), state.immutable, state.may_raise}; }

}  // namespace

Translation value(std::string_view expression, const Context& context) {
  State state{context};
  return finish(state, Parser(expression, state).whole().sql);
}

Translation condition(std::string_view expression, const Context& context) {
  State state{context};
  Parser parser(expression, state);
  if (const auto valid = parser.only_json_valid()) return finish(state, valid->sql);
  return finish(state, as_condition(state, parser.whole()));
}

Translation for_column(std::string_view expression, const schema::Column& column, const Context& context) {
  State state{context};
  return finish(state, store_in_column(state, Parser(expression, state).whole(), column));
}

Translation constant_for_column(const std::string& constant, const schema::Column& column, const Context& context) {
  using schema::Type;
  // The constant of a TIMESTAMP is in UTC.
  Context in_utc = context;
  if (column.type == Type::kTimestamp) in_utc.time_zone = "UTC";
  State state{in_utc};
  const bool binary = column.type >= Type::kBinary && column.type <= Type::kBlob;
  const Operand operand = (column.type <= Type::kBit ? number_constant
                           : binary                  ? bytes_constant
                                                     : text_constant)(constant);
  return finish(state, store_in_column(state, operand, column));
}

KeyPart key_part(std::string_view expression, std::uint32_t prefix, const Context& context) {
  State state{context};
  const Operand operand = Parser(expression, state).whole();
  // The labels of an ENUM or SET differ already.
  if (const schema::Column* column = operand.column; column != nullptr && !column->labels.empty()) {
    return {finish(state, context.column(*column)->sql)};
  }
  const bool is_string = operand.kind == Kind::kText || operand.kind == Kind::kBytes;
  if (prefix != 0 && !is_string) refuse("it takes a prefix of a column that is no string in the target");
  if (operand.column != nullptr && !is_string) return {finish(state, context.column(*operand.column)->sql)};
  std::string sql = prefix == 0 ? operand.sql : "substr(" + operand.sql + ", 1, " + std::to_string(prefix) + ")";
  if (operand.kind == Kind::kText) {
    sql = comparison_key(state, sql, operand.collation.empty() ? context.table->collation : operand.collation);
  }
  return {finish(state, sql), is_string, operand.kind == Kind::kBytes};
}

}  // namespace cdc::translate
