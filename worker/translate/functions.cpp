// MySQL's functions, by the names under which the servers print them. Each group returns nothing for a name, or a
// number of arguments, that it does not know.
#include <algorithm>
#include <cctype>
#include <map>

#include "worker/translate/operand.h"

namespace cdc::translate {
namespace {

using Result = std::optional<Operand>;

struct FunctionCall {
  State& state;
  const std::string& name;
  Operands& arguments;

  bool is(std::initializer_list<std::string_view> names, std::size_t least, std::size_t most) const {
    return std::ranges::count(names, name) > 0 && arguments.size() >= least && arguments.size() <= most;
  }
  bool is(std::initializer_list<std::string_view> names, std::size_t count) const { return is(names, count, count); }
  Operand text(std::size_t i) const { return as_text(state, arguments.at(i)); }
  Operand number(std::size_t i) const { return as_number(state, arguments.at(i)); }
  int constant(std::size_t i, int otherwise = 0) const {
    const std::optional<int> value = i < arguments.size() ? small_constant(arguments[i]) : otherwise;
    if (!value) refuse("argument " + std::to_string(i + 1) + " of " + name + "() is not a constant number");
    return *value;
  }
  const std::string& literal(std::size_t i) const {
    if (arguments.at(i).kind != Kind::kText || !arguments[i].literal) {
      refuse("argument " + std::to_string(i + 1) + " of " + name + "() is not a constant text");
    }
    return *arguments[i].literal;
  }
  // A length, of which MySQL takes a negative one as 0.
  std::string length(std::size_t i) const {
    if (const auto value = small_constant(arguments.at(i))) return std::to_string(std::max(*value, 0));
    return "int8larger(0, int8smaller(" + as_integer(state, arguments[i]).sql + "::bigint, 1000000000))::integer";
  }
  void make_all_text() const {
    for (Operand& argument : arguments) argument = as_text(state, argument);
  }
};

constexpr std::size_t kAnyNumber = 1000;

Operand with_sql(Operand model, const std::string& sql) {
  model.sql = sql;
  model.literal.reset();
  model.column = nullptr;
  return model;
}

Result choice_function(const FunctionCall& call) {
  Operands& all = call.arguments;
  if (call.is({"isnull"}, 1)) return boolean(all[0].sql + " IS NULL");
  if (call.is({"ifnull", "coalesce", "nvl"}, 1, kAnyNumber)) {
    const Operand type = unify(call.state, all);
    return with_sql(type, "coalesce(" + join(all, ", ") + ")");
  }
  if (call.is({"if"}, 3)) {
    Operands results{all[1], all[2]};
    const Operand type = unify(call.state, results);
    return with_sql(type,
                    "(CASE WHEN " + as_condition(call.state, all[0]) + " THEN " + join(results, " ELSE ") + " END)");
  }
  if (call.is({"nullif"}, 2)) {
    const std::string equal = join(comparable(call.state, all, false), " = ");
    return with_sql(all[0], "(CASE WHEN " + equal + " THEN NULL ELSE " + all[0].sql + " END)");
  }
  if (call.is({"greatest", "least"}, 2, kAnyNumber)) {
    const Operand type = unify(call.state, all);
    if (!is_number(type.kind) && !is_moment(type.kind))
      refuse("it takes " + call.name + "() of " + describe(type.kind));
    // PostgreSQL's pass over a NULL.
    const std::string list = "(" + join(all, ", ") + ")";
    return with_sql(type, "(CASE WHEN num_nulls" + list + " = 0 THEN " + call.name + list + " END)");
  }
  return std::nullopt;
}

Result number_function(const FunctionCall& call) {
  if (call.is({"mod"}, 2)) return arithmetic(call.state, "%", call.arguments[0], call.arguments[1]);
  if (call.is({"sign"}, 1)) return integer("sign(" + call.number(0).sql + ")::integer");
  if (call.is({"abs"}, 1)) {
    const Operand x = call.number(0);
    return with_sql(x, "abs(" + x.sql + (x.kind == Kind::kInteger && !x.wide ? "::bigint)" : ")"));
  }
  if (call.is({"floor", "ceil", "ceiling"}, 1)) {
    const Operand x = call.number(0);
    if (x.kind == Kind::kInteger) return x;
    return Operand{
        .kind = x.kind == Kind::kDouble ? x.kind : Kind::kInteger, .sql = call.name + "(" + x.sql + ")", .wide = true};
  }
  if (call.is({"round", "truncate"}, 1, 2)) {
    const Operand x = call.number(0);
    const int digits = call.constant(1);
    const std::string function = call.name == "round" ? "round(" : "trunc(";
    if (x.kind == Kind::kInteger && digits >= 0) return x;
    if (x.kind == Kind::kDouble) {
      const std::string power = "1e" + std::to_string(std::abs(digits)) + "::float8";
      call.state.may_raise = true;
      return with_sql(x, digits >= 0 ? "(" + function + x.sql + " * " + power + ") / " + power + ")"
                                     : "(" + function + x.sql + " / " + power + ") * " + power + ")");
    }
    return Operand{.kind = x.kind,
                   .sql = function + x.sql + "::numeric, " + std::to_string(digits) + ")",
                   .scale = std::max(digits, 0),
                   .wide = true};
  }
  const auto real = [&](std::size_t i) { return call.number(i).sql + "::float8"; };
  const auto result = [](const std::string& sql) { return Operand{.kind = Kind::kDouble, .sql = sql}; };
  if (call.is({"pi"}, 0)) return result("pi()");
  if (call.is({"sqrt"}, 1)) return result("(CASE WHEN " + real(0) + " >= 0 THEN sqrt(" + real(0) + ") END)");
  if (call.is({"sin", "cos", "tan", "atan"}, 1)) return result(call.name + "(" + real(0) + ")");
  if (call.is({"pow", "power"}, 2)) {
    call.state.may_raise = true;
    return result("power(" + real(0) + ", " + real(1) + ")");
  }
  if (call.is({"rand"}, 0)) {
    call.state.immutable = false;
    return result("random()");
  }
  return std::nullopt;
}

Operand substring(const FunctionCall& call) {
  const Operand text = call.text(0);
  const int start = call.constant(1);
  const std::string from = std::to_string(std::abs(start));
  std::string sql = "substr(" + text.sql + ", " + from + ")";
  if (start <= 0) {
    sql =
        "right(" + text.sql + ", CASE WHEN char_length(" + text.sql + ") >= " + from + " THEN " + from + " ELSE 0 END)";
  }
  return text_like(text, call.arguments.size() == 3 ? "left(" + sql + ", " + call.length(2) + ")" : sql);
}

Operand byte_length(const FunctionCall& call) {
  const Operand& first = call.arguments[0];
  if (first.kind == Kind::kBytes) return integer("octet_length(" + first.sql + ")");
  const Operand text = call.text(0);
  if (text.collation.starts_with("latin") || text.collation.starts_with("ascii")) {
    return integer("char_length(" + text.sql + ")");
  }
  if (!text.collation.empty() && !text.collation.starts_with("utf8")) {
    refuse("it counts the bytes of text in the collation " + text.collation);
  }
  return integer("octet_length(" + text.sql + ")");
}

Result text_function(const FunctionCall& call) {
  Operands& all = call.arguments;
  const auto of_first = [&](const std::string& function, const std::string& more = "") {
    const Operand text = call.text(0);
    return text_like(text, function + "(" + text.sql + more + ")");
  };
  if (call.is({"lower", "lcase"}, 1)) return of_first("lower");
  if (call.is({"upper", "ucase"}, 1)) return of_first("upper");
  if (call.is({"ltrim", "rtrim", "reverse"}, 1)) return of_first(call.name);
  if (call.is({"trim"}, 1)) return of_first("btrim");
  if (call.is({"ltrim", "rtrim", "trim"}, 2) && call.literal(1).size() == 1) {
    return of_first(call.name == "trim" ? "btrim" : call.name, ", " + all[1].sql);
  }
  if (call.is({"left", "right"}, 2)) return of_first(call.name, ", " + call.length(1));
  if (call.is({"repeat"}, 2)) return of_first("repeat", ", " + call.length(1));
  if (call.is({"replace"}, 3)) return of_first("replace", ", " + call.text(1).sql + ", " + call.text(2).sql);
  if (call.is({"lpad", "rpad"}, 3) && call.constant(1) >= 0 && !call.literal(2).empty()) {
    return of_first(call.name, ", " + all[1].sql + ", " + all[2].sql);
  }
  if (call.is({"substr", "substring", "mid"}, 2, 3)) return substring(call);
  if (call.is({"substring_index"}, 3) && std::abs(call.constant(2)) == 1 && !call.literal(1).empty()) {
    return of_first("split_part", ", " + all[1].sql + ", " + all[2].sql);
  }
  if (call.is({"length", "octet_length"}, 1)) return byte_length(call);
  if (call.is({"char_length", "character_length"}, 1)) {
    return all[0].kind == Kind::kBytes ? byte_length(call) : integer("char_length(" + call.text(0).sql + ")");
  }
  if (call.is({"concat"}, 1, kAnyNumber)) {
    if (std::ranges::count(all, Kind::kBytes, &Operand::kind) > 0) {
      for (Operand& argument : all) argument = as_bytes(call.state, argument);
      return Operand{.kind = Kind::kBytes, .sql = "(" + join(all, " || ") + ")"};
    }
    call.make_all_text();
    return text_like(collation_leader(all), "(" + join(all, " || ") + ")");
  }
  if (call.is({"concat_ws"}, 2, kAnyNumber)) {
    // PostgreSQL's own is not immutable.
    call.make_all_text();
    Operands parts(all.begin() + 1, all.end());
    for (Operand& part : parts) part.sql = "coalesce(" + all[0].sql + " || " + part.sql + ", '')";
    return text_like(collation_leader(all), "substr(" + join(parts, " || ") + ", char_length(" + all[0].sql + ") + 1)");
  }
  if (call.is({"locate", "instr"}, 2)) {
    if (call.name == "locate") std::swap(all[0], all[1]);
    const std::string& sought = call.literal(1);
    const bool has_case =
        std::ranges::any_of(sought, [](unsigned char c) { return c >= 0x80 || std::isalpha(c) != 0; });
    if (has_case && !is_binary_collation(call.text(0).collation)) refuse("it seeks letters by MySQL's collation");
    return integer("strpos(" + call.text(0).sql + ", " + all[1].sql + ")");
  }
  if (call.is({"regexp_like"}, 2, 3))
    return matches(call.state, all[0], all[1], all.size() == 3 ? call.literal(2) : "");
  return std::nullopt;
}

Result bytes_function(const FunctionCall& call) {
  const auto bytes = [&] { return as_bytes(call.state, call.arguments.at(0)).sql; };
  const auto text = [](const std::string& sql) { return Operand{.kind = Kind::kText, .sql = sql}; };
  if (call.is({"md5"}, 1)) return text("md5(" + bytes() + ")");
  if (call.is({"sha2"}, 2) &&
      std::ranges::count(std::initializer_list<int>{224, 256, 384, 512}, call.constant(1)) > 0) {
    return text("encode(sha" + std::to_string(call.constant(1)) + "(" + bytes() + "), 'hex')");
  }
  if (call.is({"hex"}, 1) && !is_number(call.arguments[0].kind)) return text("upper(encode(" + bytes() + ", 'hex'))");
  if (call.is({"unhex", "uuid_to_bin"}, 1)) {
    call.state.may_raise = true;
    const std::string digits = call.name == "unhex" ? call.text(0).sql : "replace(" + call.text(0).sql + ", '-', '')";
    return Operand{.kind = Kind::kBytes, .sql = "decode(" + digits + ", 'hex')"};
  }
  if (call.is({"bin_to_uuid"}, 1)) {
    call.state.may_raise = true;
    return text("encode(" + bytes() + ", 'hex')::uuid::text");
  }
  if (call.is({"uuid", "uuid_v4"}, 0)) {
    call.state.immutable = false;
    return text("gen_random_uuid()::text");
  }
  return std::nullopt;
}

// MySQL's clock stands still during a statement, and not during a transaction as now() does.
Result clock_function(const FunctionCall& call) {
  const auto now = [&] {
    call.state.immutable = false;
    const int scale = call.constant(0);
    if (scale < 0 || scale > 6) refuse("a clock has an impossible precision");
    return Operand{
        .kind = Kind::kInstant, .sql = cut_fraction("statement_timestamp()", Kind::kInstant, scale), .scale = scale};
  };
  const auto utc = [&] {
    Operand instant = now();
    instant.kind = Kind::kDateTime;
    return with_sql(instant, "(" + instant.sql + " AT TIME ZONE 'UTC')");
  };
  if (call.is({"now", "current_timestamp", "localtime", "localtimestamp", "sysdate"}, 0, 1)) return now();
  if (call.is({"curdate", "current_date"}, 0)) return as_moment(call.state, now(), Kind::kDate);
  if (call.is({"curtime", "current_time"}, 0, 1)) {
    return Operand{.kind = Kind::kTime, .sql = as_local(call.state, now()).sql + "::time::interval"};
  }
  if (call.is({"utc_timestamp"}, 0, 1)) return utc();
  if (call.is({"utc_date"}, 0)) return as_moment(call.state, utc(), Kind::kDate);
  if (call.is({"unix_timestamp"}, 0, 1)) {
    const Operand instant = call.arguments.empty() ? now() : as_moment(call.state, call.arguments[0], Kind::kInstant);
    return Operand{.kind = instant.scale == 0 ? Kind::kInteger : Kind::kDecimal,
                   .sql = "trunc(numeric_larger(extract(epoch FROM " + instant.sql + " AT TIME ZONE 'UTC'), 0), " +
                          std::to_string(instant.scale) + ")",
                   .scale = instant.scale,
                   .wide = true};
  }
  return std::nullopt;
}

Result date_function(const FunctionCall& call) {
  const auto moment = [&](std::size_t i) { return as_moment(call.state, call.arguments.at(i), Kind::kDateTime).sql; };
  const auto date = [&](std::size_t i) { return as_moment(call.state, call.arguments.at(i), Kind::kDate); };
  const auto days = [&](std::size_t i) {
    return "(nullif(" + date(i).sql + ", '-infinity') - date '0001-01-01' + 366)";
  };
  if (call.is({"year", "quarter", "month", "day", "dayofmonth", "hour", "minute", "second"}, 1)) {
    return integer(date_field(call.name == "dayofmonth" ? "day" : call.name, moment(0)));
  }
  if (call.is({"date"}, 1)) return date(0);
  if (call.is({"to_days"}, 1)) return integer(days(0));
  if (call.is({"datediff"}, 2)) return integer("(" + days(0) + " - " + days(1) + ")");
  if (call.is({"weekday"}, 1)) return integer("((" + days(0) + " + 5) % 7)");
  if (call.is({"dayofweek"}, 1)) return integer("((" + days(0) + " + 6) % 7 + 1)");
  if (call.is({"date_format"}, 2)) {
    return Operand{.kind = Kind::kText, .sql = format_moment(as_local(call.state, call.arguments[0]), call.literal(1))};
  }
  if (call.is({"timestampdiff"}, 3)) {
    static const std::map<std::string, int> kSeconds{
        {"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}, {"week", 604800}};
    const auto unit = kSeconds.find(call.literal(0));
    if (unit == kSeconds.end()) refuse("timestampdiff() in " + call.literal(0) + "s has no translation");
    return integer("div(extract(epoch FROM nullif(" + moment(2) + ", '-infinity') - nullif(" + moment(1) +
                   ", '-infinity')), " + std::to_string(unit->second) + ")::bigint");
  }
  return std::nullopt;
}

// A path of member names and array positions, such as $.a."b c"[0].
std::string follow_path(const FunctionCall& call) {
  std::string sql = as_json(call.state, call.arguments.at(0)).sql;
  if (call.arguments.size() == 1) return sql;
  const std::string& path = call.literal(1);
  const auto unknown = [&] { refuse("the JSON path " + text_literal(path) + " has no translation"); };
  if (!path.starts_with('$') || path.find_first_of("*\\") != std::string::npos) unknown();
  for (std::size_t i = 1; i < path.size();) {
    const bool quoted = path.compare(i, 2, ".\"") == 0;
    const bool position = path[i] == '[';
    if (!position && path[i] != '.') unknown();
    const std::size_t begin = i + (quoted ? 2 : 1);
    const std::size_t end = path.find_first_of(quoted ? "\"" : position ? "]" : ".[", begin);
    const std::string step = path.substr(begin, end - std::min(begin, end));
    if (step.empty() || ((quoted || position) && end == std::string::npos) ||
        (position && (step.size() > 9 || step.find_first_not_of("0123456789") != std::string::npos)) ||
        (!quoted && step.find(' ') != std::string::npos)) {
      unknown();
    }
    sql = "(" + sql + " -> " + (position ? step : text_literal(step)) + ")";
    i = quoted || position ? end + 1 : end;
  }
  return sql;
}

Result json_function(const FunctionCall& call) {
  Operands& all = call.arguments;
  const auto json = [](const std::string& sql) { return Operand{.kind = Kind::kJson, .sql = sql}; };
  const auto text = [](const std::string& sql) {
    return Operand{.kind = Kind::kText, .sql = sql, .collation = "utf8mb4_bin", .coercibility = Coercibility::kColumn};
  };
  if (call.is({"json_extract"}, 2)) return json(follow_path(call));
  if (call.is({"json_unquote"}, 1) && all[0].kind == Kind::kJson) {
    return text("coalesce(" + all[0].sql + " #>> '{}', " + all[0].sql + "::text)");
  }
  if (call.is({"json_value"}, 2) && call.state.mariadb()) {
    const std::string found = follow_path(call);
    return text("(CASE WHEN jsonb_typeof(" + found + ") IN ('string', 'number') THEN " + found + " #>> '{}' WHEN " +
                found + " = 'true' THEN '1' WHEN " + found + " = 'false' THEN '0' END)");
  }
  if (call.is({"json_length"}, 1, 2)) {
    const std::string found = follow_path(call);
    return integer("jsonb_array_length(CASE jsonb_typeof(" + found + ") WHEN 'object' THEN jsonb_path_query_array(" +
                   found + ", '$.*') ELSE jsonb_path_query_array(" + found + ", '$[*]') END)");
  }
  if (call.is({"json_array", "json_object"}, 0)) return json(call.name == "json_array" ? "'[]'::jsonb" : "'{}'::jsonb");
  if (call.is({"json_array", "json_object"}, 1, kAnyNumber) &&
      std::ranges::all_of(all, [](const Operand& one) { return one.kind <= Kind::kText || one.kind == Kind::kJson; })) {
    call.state.immutable = false;
    return json("jsonb_build_" + call.name.substr(5) + "(" + join(all, ", ") + ")");
  }
  return std::nullopt;
}

}  // namespace

Operand call_function(State& state, const std::string& name, Operands arguments) {
  const FunctionCall call{state, name, arguments};
  for (const auto group : {choice_function, number_function, text_function, bytes_function, clock_function,
                           date_function, json_function}) {
    if (Result result = group(call)) return std::move(*result);
  }
  refuse("the function " + name + "() has no translation" + (arguments.empty() ? "" : " for these arguments"));
}

}  // namespace cdc::translate
