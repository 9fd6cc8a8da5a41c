// Constants as operands, and the SQL that converts an operand to another of MySQL's types.
#include "worker/translate/operand.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "worker/schema/numbers.h"
#include "worker/schema/text.h"

namespace cdc::translate {
namespace {

bool is_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.find_first_of("0123456789") != std::string_view::npos &&
         text.find_first_not_of("0123456789.") == std::string_view::npos && std::ranges::count(text, '.') <= 1;
}

[[noreturn]] void refuse_conversion(const Operand& operand, Kind wanted) {
  refuse("it uses " + describe(operand.kind) + " as " + describe(wanted));
}

// MySQL reads many more forms, but prints these.
Operand moment_constant(const std::string& text) {
  int year = 0, end = 0;
  unsigned month = 0, day = 0;
  if (std::sscanf(text.c_str(), "%4d-%2u-%2u%n", &year, &month, &day, &end) != 3 || text.find('-') != 4 ||
      text.find_first_not_of("0123456789:. ", static_cast<std::size_t>(end)) != std::string::npos) {
    refuse("the date " + text_literal(text) + " is not in the form YYYY-MM-DD hh:mm:ss");
  }
  const bool has_time = static_cast<std::size_t>(end) < text.size();
  const std::size_t point = text.find('.');
  const bool exists =
      year > 0 &&
      std::chrono::year_month_day(std::chrono::year(year), std::chrono::month(month), std::chrono::day(day)).ok();
  return {.kind = has_time ? Kind::kDateTime : Kind::kDate,
          .sql = text_literal(exists ? text : "-infinity") + (has_time ? "::timestamp" : "::date"),
          .scale = point == std::string::npos ? 0 : static_cast<int>(text.size() - point - 1)};
}

Operand unify_numbers(State& state, Operands& operands) {
  Operand result{.kind = Kind::kInteger, .is_unsigned = true};
  for (Operand& operand : operands) {
    if (operand.kind == Kind::kNull) continue;
    operand = as_number(state, operand);
    result.kind = std::max(result.kind, operand.kind);
    result.scale = std::max(result.scale, operand.scale);
    result.hidden_scale = std::max(result.hidden_scale, operand.hidden_scale);
    result.wide = result.wide || operand.wide;
    result.is_unsigned = result.is_unsigned && operand.is_unsigned;
  }
  return result;
}

}  // namespace

void refuse(const std::string& reason) { throw schema::Error(reason); }

std::string describe(Kind kind) {
  constexpr std::array kNames{"NULL",
                              "a condition",
                              "a number",
                              "a number",
                              "a floating-point number",
                              "text",
                              "a binary string",
                              "a date",
                              "a date and time",
                              "a timestamp",
                              "a time",
                              "JSON",
                              "a value of a special type"};
  return kNames.at(static_cast<std::size_t>(kind));
}

bool is_number(Kind kind) { return kind >= Kind::kBoolean && kind <= Kind::kDouble; }
bool is_moment(Kind kind) { return kind >= Kind::kDate && kind <= Kind::kInstant; }

bool is_binary_collation(std::string_view collation) { return collation.ends_with("_bin") || collation == "binary"; }

bool ignores_trailing_spaces(std::string_view collation) {
  return collation != "binary" && collation.find("_0900_") == std::string_view::npos &&
         collation.find("_nopad_") == std::string_view::npos;
}

std::string text_literal(std::string_view text) {
  std::string sql = text.find('\\') == std::string_view::npos ? "'" : "E'";
  for (const char c : text) sql.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return sql + "'";
}

Operand text_constant(const std::string& text) {
  if (!schema::is_text(text)) refuse("it has a string that PostgreSQL's text cannot hold");
  return {.kind = Kind::kText, .sql = text_literal(text) + "::text", .literal = text};
}

Operand bytes_constant(const std::string& bytes) {
  return {.kind = Kind::kBytes, .sql = text_literal("\\x" + schema::hex(bytes)) + "::bytea", .literal = bytes};
}

Operand number_constant(const std::string& digits) {
  if (digits.empty() || digits.find_first_not_of("0123456789.eE+-") != std::string::npos) {
    refuse(text_literal(digits) + " is not a number");
  }
  Operand number{.kind = Kind::kInteger, .sql = digits.starts_with('-') ? "(" + digits + ")" : digits};
  number.literal = digits;
  if (digits.find_first_of("eE") != std::string::npos) {
    number.kind = Kind::kDouble;
    number.sql += "::float8";
  } else if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    number.kind = Kind::kDecimal;
    number.scale = static_cast<int>(digits.size() - point - 1);
  } else if (!schema::parse_number<std::int64_t>(digits)) {
    number.wide = true;
    number.is_unsigned = !digits.starts_with('-');
  }
  return number;
}

Operand boolean(const std::string& sql) { return {.kind = Kind::kBoolean, .sql = "(" + sql + ")"}; }
Operand integer(const std::string& sql) { return {.kind = Kind::kInteger, .sql = sql}; }

Operand text_like(const Operand& model, const std::string& sql) {
  return {.kind = Kind::kText, .sql = sql, .collation = model.collation, .coercibility = model.coercibility};
}

std::optional<int> small_constant(const Operand& operand) {
  if (operand.kind != Kind::kInteger || !operand.literal) return std::nullopt;
  const auto number = schema::parse_number<int>(*operand.literal);
  return number && *number > -1'000'000 && *number < 1'000'000 ? number : std::nullopt;
}

std::string join(const Operands& operands, const std::string& separator) {
  std::string sql;
  for (const Operand& operand : operands) sql += (sql.empty() ? "" : separator) + operand.sql;
  return sql;
}

std::string as_condition(State& state, const Operand& operand) {
  if (operand.kind == Kind::kBoolean) return operand.sql;
  return "(" + as_number(state, operand).sql + " <> 0)";
}

Operand as_number(State&, const Operand& operand) {
  if (operand.kind == Kind::kNull) return integer("NULL::integer");
  if (operand.kind == Kind::kBoolean) return integer(operand.sql + "::integer");
  if (is_number(operand.kind)) return operand;
  if (operand.kind == Kind::kText && operand.literal && is_plain_number(*operand.literal)) {
    return number_constant(*operand.literal);
  }
  if (operand.kind == Kind::kBytes && operand.literal && operand.literal->size() <= sizeof(std::uint64_t)) {
    std::uint64_t number = 0;
    for (const char byte : *operand.literal) number = number << 8 | static_cast<unsigned char>(byte);
    return number_constant(std::to_string(number));
  }
  if (operand.kind == Kind::kText && operand.column != nullptr && operand.column->type == schema::Type::kEnum) {
    Operands labels{text_constant("")};  // the value 0, which a lax sql_mode stores for an unknown label
    for (const std::string& label : operand.column->labels) labels.push_back(text_constant(label));
    if (std::ranges::count(operand.column->labels, "") == 0) {
      return integer("(array_position(ARRAY[" + join(labels, ", ") + "], " + operand.sql + ") - 1)");
    }
  }
  refuse_conversion(operand, Kind::kInteger);
}

Operand parsed_as_number(State& state, const Operand& operand) {
  const bool is_enum = operand.column != nullptr && operand.column->type == schema::Type::kEnum;
  if ((operand.kind != Kind::kText && operand.kind != Kind::kJson) || operand.literal || is_enum) {
    return as_number(state, operand);
  }
  state.may_raise = true;
  const std::string text = operand.kind == Kind::kJson ? "(" + operand.sql + " #>> '{}')" : operand.sql;
  return {.kind = Kind::kDecimal, .sql = text + "::numeric"};
}

Operand as_integer(State& state, const Operand& operand) {
  const Operand number = as_number(state, operand);
  if (number.kind == Kind::kInteger) return number;
  // Both servers round a decimal's half away from zero, and a double's to even.
  return {.kind = Kind::kInteger, .sql = "round(" + number.sql + ")::numeric", .wide = true};
}

Operand as_text(State& state, const Operand& operand) {
  const auto text = [](const std::string& sql) { return Operand{.kind = Kind::kText, .sql = sql}; };
  switch (operand.kind) {
    case Kind::kText:
      return operand;
    case Kind::kNull:
      return text("NULL::text");
    case Kind::kBoolean:
    case Kind::kInteger:
      return text(as_number(state, operand).sql + "::text");
    case Kind::kDecimal:
      if (operand.hidden_scale > 0) refuse("it uses a quotient as text, whose digits depend on where it is used");
      return text("round(" + operand.sql + ", " + std::to_string(operand.scale) + ")::text");
    case Kind::kDate:
      return text(format_moment(operand, "%Y-%m-%d"));
    case Kind::kDateTime:
    case Kind::kInstant: {
      const std::string whole = format_moment(as_local(state, operand), "%Y-%m-%d %H:%i:%s.%f");
      return text("left(" + whole + ", " + std::to_string(operand.scale == 0 ? 19 : 20 + operand.scale) + ")");
    }
    case Kind::kJson:
      return {.kind = Kind::kText,
              .sql = operand.sql + "::text",
              .collation = "utf8mb4_bin",
              .coercibility = Coercibility::kColumn};
    case Kind::kBytes:
      if (operand.literal) return text_constant(*operand.literal);
      [[fallthrough]];
    default:
      refuse_conversion(operand, Kind::kText);
  }
}

Operand as_bytes(State& state, const Operand& operand) {
  if (operand.kind == Kind::kBytes) return operand;
  if (operand.kind == Kind::kText && operand.literal) return bytes_constant(*operand.literal);
  const Operand text = as_text(state, operand);
  if (!text.collation.empty() && !text.collation.starts_with("utf8") && !text.collation.starts_with("ascii")) {
    refuse("it uses the bytes of text that is not in UTF-8");
  }
  // convert_to() is not immutable.
  return {.kind = Kind::kBytes, .sql = "decode(replace(" + text.sql + R"(, E'\\', E'\\\\'), 'escape'))"};
}

Operand as_json(State& state, const Operand& operand) {
  if (operand.kind == Kind::kJson) return operand;
  if (operand.kind != Kind::kText && operand.kind != Kind::kNull) refuse_conversion(operand, Kind::kJson);
  state.may_raise = state.may_raise || !operand.literal;
  return {.kind = Kind::kJson, .sql = operand.sql + "::jsonb"};
}

Operand as_moment(State& state, const Operand& operand, Kind kind) {
  const char* type = kind == Kind::kDate ? "::date" : kind == Kind::kDateTime ? "::timestamp" : "::timestamptz";
  if (operand.kind == Kind::kNull) return {.kind = kind, .sql = operand.sql + type};
  Operand moment = operand.kind == Kind::kText && operand.literal ? moment_constant(*operand.literal) : operand;
  if (!is_moment(moment.kind)) refuse_conversion(operand, kind);
  if (moment.kind == kind) return moment;
  if (moment.kind == Kind::kInstant || kind == Kind::kInstant) {
    // MySQL converts in the session's zone, and so does PostgreSQL's cast.
    if (state.context.time_zone.empty()) {
      state.immutable = false;
    } else {
      if (moment.kind == Kind::kDate) moment.sql += "::timestamp";
      moment.sql = "(" + moment.sql + " AT TIME ZONE " + text_literal(state.context.time_zone) + ")";
    }
  }
  return {.kind = kind, .sql = moment.sql + type, .scale = kind == Kind::kDate ? 0 : moment.scale};
}

Operand as_local(State& state, const Operand& operand) {
  const bool is_date = operand.kind == Kind::kDate || (operand.literal && operand.literal->size() <= 10);
  return as_moment(state, operand, is_date ? Kind::kDate : Kind::kDateTime);
}

Operand as_time(const Operand& operand) {
  if (operand.kind == Kind::kTime) return operand;
  if (operand.kind == Kind::kNull) return {.kind = Kind::kTime, .sql = "NULL::interval"};
  if (operand.kind != Kind::kText || !operand.literal || std::ranges::count(*operand.literal, ':') == 0 ||
      operand.literal->find_first_not_of("-0123456789:.") != std::string::npos) {
    refuse_conversion(operand, Kind::kTime);
  }
  return {.kind = Kind::kTime, .sql = text_literal(*operand.literal) + "::interval"};
}

Operand unify(State& state, Operands& operands) {
  const auto all = [&](auto fits) {
    return std::ranges::all_of(operands, [&](const Operand& one) { return one.kind == Kind::kNull || fits(one.kind); });
  };
  const Kind last = std::ranges::max(operands, {}, &Operand::kind).kind;
  Operand result{.kind = last, .scale = std::ranges::max(operands, {}, &Operand::scale).scale};
  if (last == Kind::kOther) refuse("it chooses between values of a special type");
  if (last != Kind::kBoolean && all(is_number)) return unify_numbers(state, operands);
  if (last != Kind::kText && all([&](Kind kind) { return kind == last; })) return result;
  if (all(is_moment)) {
    for (Operand& operand : operands) operand = as_moment(state, operand, last);
    return result;
  }
  const bool binary = std::ranges::count(operands, Kind::kBytes, &Operand::kind) > 0;
  for (Operand& operand : operands) operand = binary ? as_bytes(state, operand) : as_text(state, operand);
  return binary ? Operand{.kind = Kind::kBytes} : text_like(collation_leader(operands), "");
}

const Operand& collation_leader(const Operands& operands) {
  // Between equals, a binary collation wins.
  return *std::ranges::min_element(operands, {}, [](const Operand& operand) {
    return std::pair(operand.coercibility, !is_binary_collation(operand.collation));
  });
}

std::string date_field(const std::string& field, const std::string& sql) {
  return "(CASE WHEN NOT isfinite(" + sql + ") THEN 0 ELSE floor(extract(" + field + " FROM " + sql +
         "))::integer END)";
}

// to_char() is not immutable.
std::string format_moment(const Operand& local, const std::string& format) {
  const std::string moment = local.kind == Kind::kDate ? local.sql + "::timestamp" : local.sql;
  const auto padded = [](const std::string& number, int width) {
    return "lpad(" + number + "::text, " + std::to_string(width) + ", '0')";
  };
  constexpr std::string_view kLetters = "mdHisS";
  constexpr std::array kFields{"month", "day", "hour", "minute", "second", "second"};
  std::string sql;
  for (std::size_t i = 0; i < format.size();) {
    if (i > 0) sql += " || ";
    if (format[i] != '%') {
      const std::size_t end = std::min(format.find('%', i), format.size());
      sql += text_literal(format.substr(i, end - i));
      i = end;
      continue;
    }
    const char letter = i + 1 < format.size() ? format[i + 1] : ' ';
    if (letter == 'Y') {
      sql += padded(date_field("year", moment), 4);
    } else if (letter == 'f') {
      sql += padded("(" + date_field("microseconds", moment) + " % 1000000)", 6);
    } else if (const std::size_t found = kLetters.find(letter); found != std::string_view::npos) {
      sql += padded(date_field(kFields.at(found), moment), 2);
    } else {
      refuse("the date format " + text_literal(format) + " has no translation");
    }
    i += 2;
  }
  if (format.find('%') == std::string::npos) refuse("a date format has no field");
  return "(" + sql + ")";
}

std::string cut_fraction(const std::string& sql, Kind kind, int scale) {
  if (scale >= 6) return sql;
  if (scale == 0) return "date_trunc('second', " + sql + ")";
  if (scale == 3) return "date_trunc('milliseconds', " + sql + ")";
  if (kind == Kind::kTime) refuse("it cuts a time to " + std::to_string(scale) + " digits");
  return "date_bin('0." + std::string(static_cast<std::size_t>(scale - 1), '0') + "1 seconds', " + sql +
         (kind == Kind::kInstant ? ", '0001-01-01 00:00:00+00')" : ", '0001-01-01')");
}

}  // namespace cdc::translate
