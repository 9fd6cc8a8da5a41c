// MySQL's arithmetic, comparisons and pattern matching.
#include <algorithm>
#include <cctype>
#include <map>

#include "worker/schema/text.h"
#include "worker/translate/operand.h"

namespace cdc::translate {
namespace {

// MySQL computes decimals in words of nine digits, and shows a quotient with four more than its dividend.
constexpr int kWordDigits = 9;
constexpr int kQuotientDigits = 4;
constexpr int kMostScale = 30;

int whole_words(int digits) { return (digits + kWordDigits - 1) / kWordDigits * kWordDigits; }

std::string divisor(State& state, const Operand& number) {
  if (number.literal && number.literal->find_first_of("123456789") != std::string::npos) return number.sql;
  state.may_raise = state.may_raise || state.context.strict;
  return state.context.strict ? number.sql : "nullif(" + number.sql + ", 0)";
}

// A quotient is cut after a whole number of words, and later steps see all those digits.
Operand divide_exactly(State& state, const Operand& a, const Operand& b) {
  const int first = a.scale + a.hidden_scale;
  const int second = b.scale + b.hidden_scale;
  const int digits = whole_words(std::max(whole_words(first) + whole_words(second), first + second + kQuotientDigits));
  const int scale = std::min(a.scale + kQuotientDigits, kMostScale);
  const std::string power = std::to_string(digits);
  return {.kind = Kind::kDecimal,
          .sql = "(div(" + a.sql + " * 1e" + power + ", " + divisor(state, b) + ") * 1e-" + power + ")",
          .scale = scale,
          .hidden_scale = digits - scale};
}

// MySQL raises an error where an unsigned result would be negative. These raise one too.
std::string never_negative(const Operand& number) {
  if (number.wide) return "div(" + number.sql + ", (" + number.sql + " >= 0)::integer)";
  return "(" + number.sql + " - 9223372036854775807 - 1 + 9223372036854775807 + 1)";
}

Operand integer_arithmetic(State& state, const std::string& symbol, const Operand& a, const Operand& b) {
  Operand result = integer("");
  result.wide = a.wide || b.wide;
  result.is_unsigned = a.is_unsigned || (b.is_unsigned && symbol != "%");
  if (symbol == "%") {
    result.sql = "(" + a.sql + " % " + divisor(state, b) + ")";
    return result;
  }
  // The product of two INT UNSIGNED may need all 64 bits.
  if (symbol == "*" && a.is_unsigned && b.is_unsigned) result.wide = true;
  const std::string left = a.sql + (a.wide ? "" : result.wide ? "::numeric" : "::bigint");
  if (symbol != "div") {
    result.sql = "(" + left + " " + symbol + " " + b.sql + ")";
  } else {
    result.sql =
        result.wide ? "div(" + left + ", " + divisor(state, b) + ")" : "(" + left + " / " + divisor(state, b) + ")";
  }
  const auto is_small = [](const Operand& one) {
    return small_constant(one) || (one.column != nullptr && one.column->type < schema::Type::kBigInt);
  };
  const auto is_natural = [](const Operand& one) {
    return one.is_unsigned || (one.literal && !one.literal->starts_with('-'));
  };
  if (!result.wide && !(is_small(a) && is_small(b))) state.may_raise = true;
  if (result.is_unsigned && state.context.strict && (symbol == "-" || !is_natural(a) || !is_natural(b))) {
    state.may_raise = true;
    result.sql = never_negative(result);
  }
  return result;
}

std::string collation_of(const State& state, const Operands& texts) {
  const std::string& collation = collation_leader(texts).collation;
  return collation.empty() ? state.context.table->collation : collation;
}

std::string folded(State& state, const std::string& sql, const std::string& collation) {
  if (is_binary_collation(collation)) return sql;
  if (state.context.fold) return state.context.fold(sql, collation);
  return collation.ends_with("_ci") ? "lower(" + sql + ")" : sql;
}

void compare_as_text(State& state, Operands& operands, bool ordered) {
  const std::string collation = collation_of(state, operands);
  const bool against_empty = operands.size() == 2 && (operands[0].literal == "" || operands[1].literal == "");
  if (ordered && !against_empty && !is_binary_collation(collation)) {
    refuse("it orders text by the collation " + collation + ", which PostgreSQL does not have");
  }
  for (Operand& operand : operands) {
    operand = as_text(state, operand);
    if (!against_empty) {
      operand.sql = comparison_key(state, operand.sql, collation);
    } else if (ignores_trailing_spaces(collation) && operand.literal != "") {
      operand.sql = "rtrim(" + operand.sql + ")";
    }
    if (ordered) operand.sql = "(" + operand.sql + " COLLATE \"C\")";
  }
}

// The part of the syntax that ICU, PCRE and PostgreSQL share, where only "." and "$" differ, on line ends.
std::string portable_pattern(const std::string& pattern) {
  const auto unknown = [&] { refuse("the regular expression " + text_literal(pattern) + " has no translation"); };
  std::string result;
  std::size_t set_begin = std::string::npos;  // of the members, while in brackets
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    const char next = i + 1 < pattern.size() ? pattern[i + 1] : '\0';
    if (c == '\\') {
      if (next == '\0' || (std::isalnum(static_cast<unsigned char>(next)) != 0 &&
                           std::string_view("dswDSWnrt").find(next) == std::string_view::npos)) {
        unknown();
      }
      result += {c, pattern[++i]};
    } else if (set_begin != std::string::npos) {
      if (c == '[' && next == ':' && pattern.find(":]", i) != std::string::npos) {
        const std::size_t end = pattern.find(":]", i) + 1;
        result += pattern.substr(i, end - i + 1);
        i = end;
        continue;
      }
      if (c == '[' || (c == '&' && next == '&')) unknown();
      if (c == ']' && i > set_begin) set_begin = std::string::npos;
      result += c;
    } else {
      const bool repeats = c == '*' || c == '+' || c == '?' || c == '}';
      if ((c == '(' && (next == '*' || (next == '?' && pattern.compare(i, 3, "(?:") != 0))) ||
          (repeats && next == '+')) {
        unknown();
      }
      if (c == '[') set_begin = i + (next == '^' ? 2 : 1);
      result += c == '.' ? "[^\\n]" : c == '$' ? "\\n?$" : std::string(1, c);
    }
  }
  return result;
}

}  // namespace

Operand arithmetic(State& state, const std::string& symbol, const Operand& left, const Operand& right) {
  const Operand a = as_number(state, left);
  const Operand b = as_number(state, right);
  const Kind kind = std::max(a.kind, b.kind);
  if (kind == Kind::kInteger && symbol != "/") return integer_arithmetic(state, symbol, a, b);
  if (symbol == "div") {
    return {
        .kind = Kind::kInteger, .sql = "div(" + a.sql + "::numeric, " + divisor(state, b) + "::numeric)", .wide = true};
  }
  const std::string second = symbol == "/" || symbol == "%" ? divisor(state, b) : b.sql;
  Operand result{.kind = kind, .sql = "(" + a.sql + " " + symbol + " " + second + ")"};
  if (kind == Kind::kDouble) {
    if (symbol == "%") refuse("it takes the remainder of a floating-point number");
    state.may_raise = true;
    return result;
  }
  if (symbol == "/") return divide_exactly(state, a, b);
  const auto combine = [&](int x, int y) { return symbol == "*" ? x + y : std::max(x, y); };
  result.scale = std::min(combine(a.scale, b.scale), kMostScale);
  result.hidden_scale = combine(a.scale + a.hidden_scale, b.scale + b.hidden_scale) - result.scale;
  return result;
}

// MySQL computes these on 64 unsigned bits, which agrees with bigint only while the top bit is clear.
Operand bitwise(State& state, const std::string& symbol, const Operand& left, const Operand& right) {
  const Operand a = as_number(state, left);
  const Operand b = as_number(state, right);
  const auto is_natural = [](const Operand& one) { return one.is_unsigned || small_constant(one).value_or(-1) >= 0; };
  const int shift = small_constant(b).value_or(-1);
  bool same = is_natural(a) && is_natural(b);
  if (symbol == "&") same = is_natural(a) || is_natural(b);
  if (symbol == ">>") same = same && shift >= 0 && shift < 64;
  if (symbol == "<<")
    same = same && shift >= 0 && shift < 32 &&
           (a.literal || (a.column != nullptr && a.column->type < schema::Type::kBigInt));
  if (!same || a.kind != Kind::kInteger || b.kind != Kind::kInteger || a.wide || b.wide) {
    refuse("the operator " + symbol + " may meet values that need 64 unsigned bits");
  }
  Operand result = integer("(" + a.sql + "::bigint " + (symbol == "^" ? "#" : symbol) + " " + b.sql + ")");
  result.is_unsigned = true;
  return result;
}

Operand add_interval(State& state, const Operand& moment, const std::string& symbol, const Operand& count,
                     const std::string& unit) {
  static const std::map<std::string, std::pair<const char*, bool>> kUnits{
      {"microsecond", {"1 microsecond", false}},
      {"second", {"1 second", false}},
      {"minute", {"1 minute", false}},
      {"hour", {"1 hour", false}},
      {"day", {"1 day", true}},
      {"week", {"7 days", true}},
      {"month", {"1 month", true}},
      {"quarter", {"3 months", true}},
      {"year", {"1 year", true}},
  };
  const auto found = kUnits.find(unit);
  if (found == kUnits.end()) refuse("intervals in " + unit + " have no translation");
  const auto& [step, whole_days] = found->second;
  const Operand steps = as_number(state, count);
  if (steps.kind != Kind::kInteger) refuse("an interval is not a whole number");
  state.may_raise = state.may_raise || !steps.literal;
  Operand result = as_local(state, moment);
  const bool stays_date = result.kind == Kind::kDate && whole_days;
  return {.kind = stays_date ? Kind::kDate : Kind::kDateTime,
          .sql = "(" + result.sql + " " + symbol + " " + steps.sql + " * interval '" + step + "')" +
                 (stays_date ? "::date" : ""),
          .scale = unit == "microsecond" ? 6 : result.scale};
}

std::string comparison_key(State& state, const std::string& sql, const std::string& collation) {
  const std::string key = folded(state, sql, collation);
  return ignores_trailing_spaces(collation) ? "rtrim(" + key + ")" : key;
}

Operands comparable(State& state, Operands operands, bool ordered) {
  const auto any = [&](auto is) { return std::ranges::any_of(operands, is, &Operand::kind); };
  const auto has = [&](Kind kind) { return any([&](Kind one) { return one == kind; }); };
  const auto convert = [&](auto to) {
    for (Operand& operand : operands) operand = to(operand);
  };
  if (has(Kind::kOther) || has(Kind::kJson)) {
    refuse("it compares " + describe(has(Kind::kJson) ? Kind::kJson : Kind::kOther));
  } else if (any(is_moment)) {
    const Kind kind = has(Kind::kInstant) ? Kind::kInstant : Kind::kDateTime;
    const bool dates = std::ranges::count(operands, Kind::kDate, &Operand::kind) == std::ssize(operands);
    if (!dates) convert([&](const Operand& one) { return as_moment(state, one, kind); });
  } else if (has(Kind::kTime)) {
    convert(as_time);
  } else if (any(is_number)) {
    convert([&](const Operand& one) {
      Operand number = as_number(state, one);
      // MariaDB compares the digits that it shows, and MySQL all that it has.
      if (number.hidden_scale > 0 && state.mariadb())
        number.sql = "round(" + number.sql + ", " + std::to_string(number.scale) + ")";
      return number;
    });
  } else if (has(Kind::kBytes)) {
    convert([&](const Operand& one) { return as_bytes(state, one); });
  } else {
    compare_as_text(state, operands, ordered);
  }
  return operands;
}

Operand like(State& state, const Operand& text, const Operand& pattern, const std::optional<Operand>& escape) {
  Operands both{as_text(state, text), as_text(state, pattern)};
  const std::optional<std::string> mark = escape ? escape->literal : "\\";
  const std::optional<std::string>& literal = both[1].literal;
  if (!literal || !mark || mark->size() != 1 || literal->ends_with(*mark) ||
      std::isalpha(static_cast<unsigned char>(mark->front())) != 0) {
    refuse("the pattern of LIKE is not a plain constant");
  }
  if (!schema::is_ascii(*literal) || std::ranges::any_of(*literal, [](char c) { return std::isalpha(c) != 0; })) {
    const std::string collation = collation_of(state, both);
    for (Operand& operand : both) operand.sql = folded(state, operand.sql, collation);
  }
  return boolean(join(both, " LIKE ") + (mark == "\\" ? "" : " ESCAPE " + text_literal(*mark)));
}

Operand matches(State& state, const Operand& text, const Operand& pattern, const std::string& flags) {
  const Operands both{as_text(state, text), pattern};
  if (pattern.kind != Kind::kText || !pattern.literal) refuse("a regular expression is not a constant");
  if (!flags.empty() && flags != "c" && flags != "i") refuse("the flags of a regular expression have no translation");
  const bool any_case = flags.empty() ? collation_of(state, both).ends_with("_ci") : flags == "i";
  return boolean(both[0].sql + (any_case ? " ~* " : " ~ ") + text_literal(portable_pattern(*pattern.literal)));
}

}  // namespace cdc::translate
