// Between a target's column, in whatever type a mapping or a user gave it, and the value that MySQL has there.
#include <algorithm>

#include "worker/schema/text.h"
#include "worker/translate/operand.h"

namespace cdc::translate {
namespace {

using schema::Type;

bool holds_integers(const std::string& type) { return type == "int2" || type == "int4" || type == "int8"; }
bool holds_floats(const std::string& type) { return type == "float4" || type == "float8"; }
bool holds_text(const std::string& type) {
  return type == "text" || type == "varchar" || type == "bpchar" || type == "citext";
}

TargetColumn target_of(const State& state, const schema::Column& column) {
  std::optional<TargetColumn> target = state.context.column(column);
  if (!target) refuse("the target lacks the column " + schema::quote(column.name));
  return std::move(*target);
}

// The rest of this file's readers return an operand of kind kOther for a type that they do not know.
Operand read_number(const schema::Column& column, const TargetColumn& target) {
  const bool exact = holds_integers(target.type) || target.type == "numeric";
  if (column.type == Type::kFloat || column.type == Type::kDouble) {
    if (!exact && !holds_floats(target.type)) return {.kind = Kind::kOther};
    return {.kind = Kind::kDouble, .sql = target.sql + (target.type == "float8" ? "" : "::float8")};
  }
  if (column.type == Type::kDecimal) {
    if (!exact) return {.kind = Kind::kOther};
    return {.kind = Kind::kDecimal,
            .sql = target.sql + (target.type == "numeric" ? "" : "::numeric"),
            .scale = column.scale};
  }
  Operand number = integer(target.sql);
  number.is_unsigned = column.is_unsigned || column.type == Type::kBit || column.type == Type::kYear;
  number.wide = target.type == "numeric";
  if (target.type == "bool") {
    number.sql += "::integer";
  } else if (target.type == "bit" && column.length < 64) {
    number.sql += "::bigint";
  } else if (!exact) {
    number.kind = Kind::kOther;
  }
  return number;
}

Operand read_text(const schema::Column& column, const TargetColumn& target) {
  Operand text{.kind = Kind::kText, .sql = target.sql, .collation = column.collation};
  text.coercibility = Coercibility::kColumn;
  if (target.type == "jsonb") return {.kind = Kind::kJson, .sql = target.sql};
  if (target.type == "enum" && column.type == Type::kEnum) {
    // An enum's cast to text is not immutable.
    text.sql = "(CASE " + target.sql;
    for (const std::string& label : column.labels) {
      text.sql += " WHEN " + text_literal(label) + " THEN " + text_literal(label);
    }
    text.sql += " END)";
  } else if (target.type == "_text" && column.type == Type::kSet) {
    // Nor is array_to_string().
    text.sql = "substr(CASE WHEN " + target.sql + " IS NOT NULL THEN '' END";
    for (const std::string& label : column.labels) {
      text.sql += " || CASE WHEN " + text_literal(label) + " = ANY (" + target.sql + ") THEN " +
                  text_literal("," + label) + " ELSE '' END";
    }
    text.sql += ", 2)";
  } else if (!holds_text(target.type) && target.type != "uuid" && target.type != "json") {
    text.kind = Kind::kOther;
  } else if (target.type != "text") {
    text.sql += "::text";
  }
  return text;
}

Operand read_value(State& state, const schema::Column& column, const TargetColumn& target) {
  if (column.type <= Type::kBit) return read_number(column, target);
  if (schema::has_charset(column.type)) return read_text(column, target);
  const auto as = [&](Kind kind) { return Operand{.kind = kind, .sql = target.sql, .scale = column.scale}; };
  const bool is_date = column.type == Type::kDate || column.type == Type::kDateTime;
  if (is_date && target.type == "date") return as(Kind::kDate);
  if (is_date && target.type == "timestamp") return as(Kind::kDateTime);
  if (is_date && target.type == "timestamptz") {
    Operand local = as(Kind::kDateTime);
    const std::string& zone = state.context.time_zone;
    local.sql = "(" + target.sql + " AT TIME ZONE " + text_literal(zone.empty() ? "UTC" : zone) + ")";
    return local;
  }
  if (column.type == Type::kTimestamp && target.type == "timestamptz") return as(Kind::kInstant);
  if (column.type == Type::kTimestamp && target.type == "timestamp") {
    return {.kind = Kind::kInstant, .sql = "(" + target.sql + " AT TIME ZONE 'UTC')", .scale = column.scale};
  }
  if (column.type == Type::kTime && target.type == "interval") return as(Kind::kTime);
  if (column.type == Type::kTime && target.type == "time")
    return {.kind = Kind::kTime, .sql = target.sql + "::interval"};
  if (column.type == Type::kJson && target.type == "jsonb") return as(Kind::kJson);
  if (column.type >= Type::kBinary && column.type <= Type::kBlob && target.type == "bytea") return as(Kind::kBytes);
  return as(Kind::kOther);
}

std::string store_number(State& state, const Operand& operand, const schema::Column& column,
                         const TargetColumn& target) {
  if (target.type == "bool") return as_condition(state, operand);
  Operand number = parsed_as_number(state, operand);
  if (schema::is_integer(column.type) || column.type == Type::kBit) number = as_integer(state, number);
  if (column.type == Type::kDecimal && (number.kind != Kind::kInteger && !number.literal)) {
    number.sql = "round(" + number.sql + "::numeric, " + std::to_string(column.scale) + ")";
  }
  if ((column.type == Type::kFloat || column.type == Type::kDouble) && column.length != 0 && !number.literal) {
    number.sql = round_as_stored(number.sql, column.scale);
  }
  state.may_raise = state.may_raise || !number.literal;
  if (target.type == "bit") {
    if (number.wide && number.literal) number.sql = "(" + number.sql + " - 18446744073709551616)";
    return number.sql + "::bigint::" + target.type_sql;
  }
  const bool fits = number.literal && number.kind == Kind::kInteger && holds_integers(target.type);
  return fits ? number.sql : number.sql + "::" + target.type_sql;
}

std::string store_moment(State& state, const Operand& operand, const schema::Column& column,
                         const TargetColumn& target) {
  Kind kind = column.type == Type::kDate ? Kind::kDate : Kind::kDateTime;
  if (column.type == Type::kTimestamp) kind = Kind::kInstant;
  // The clock needs no detour through a zone, which would be ambiguous for an hour each autumn.
  if (operand.kind == Kind::kInstant && kind == Kind::kDateTime && target.type == "timestamptz") kind = Kind::kInstant;
  Operand moment = as_moment(state, operand, kind);
  if (operand.literal && moment.sql.find("'-infinity'") != std::string::npos) {
    return (column.nullable ? "NULL::" : "'-infinity'::") + target.type_sql;
  }
  if (kind != Kind::kDate && moment.scale > column.scale) {
    const char* type = kind == Kind::kInstant ? "::timestamptz(" : "::timestamp(";
    moment.sql = state.mariadb() ? cut_fraction(moment.sql, kind, column.scale)
                                 : moment.sql + type + std::to_string(column.scale) + ")";
  }
  if (target.type == "timestamptz" && kind != Kind::kInstant) {
    const std::string& zone = state.context.time_zone;
    return "(" + moment.sql + "::timestamp AT TIME ZONE " + text_literal(zone.empty() ? "UTC" : zone) + ")";
  }
  if (target.type == "timestamp" && kind == Kind::kInstant) return "(" + moment.sql + " AT TIME ZONE 'UTC')";
  if (target.type != "date" && target.type != "timestamp" && target.type != "timestamptz") {
    refuse("a date cannot be stored as " + target.type_sql);
  }
  return moment.sql;
}

std::string store_time(const State& state, const Operand& operand, const schema::Column& column) {
  const Operand time = as_time(operand);
  if (time.scale <= column.scale) return time.sql;
  return state.mariadb() ? cut_fraction(time.sql, Kind::kTime, column.scale)
                         : time.sql + "::interval(" + std::to_string(column.scale) + ")";
}

// A number is a label's position, and a text finds its label in any case. Any other value raises, as in a strict
// sql_mode, by a division by zero: a cast to an enum type would not be immutable.
std::string store_label(State& state, const Operand& operand, const schema::Column& column, const std::string& type) {
  const bool by_position = is_number(operand.kind);
  const std::string value = by_position ? as_integer(state, operand).sql : "rtrim(" + as_text(state, operand).sql + ")";
  std::string exact, any_case;
  for (std::size_t i = 0; i < column.labels.size(); ++i) {
    const std::string& label = column.labels[i];
    const std::string result = " THEN " + text_literal(label) + "::" + type;
    exact += " WHEN " + (by_position ? std::to_string(i + 1) : text_literal(label)) + result;
    any_case += " WHEN " + text_literal(schema::fold_case(label)) + result;
  }
  state.may_raise = true;
  std::string other = "CASE WHEN 1 / num_nulls(" + value + ") = 1 THEN NULL::" + type + " END";
  if (!by_position && column.collation.ends_with("_ci"))
    other = "CASE lower(" + value + ")" + any_case + " ELSE " + other + " END";
  return "(CASE " + value + exact + " ELSE " + other + " END)";
}

std::string store_text(State& state, const Operand& operand, const schema::Column& column, const TargetColumn& target) {
  if (target.type == "jsonb") return as_json(state, operand).sql;
  const bool is_known = operand.literal || (operand.column != nullptr && operand.column->labels == column.labels);
  if (column.type == Type::kSet && !is_known) refuse("it computes the members of a SET");
  if (column.type == Type::kEnum && (target.type == "enum" ? !operand.literal : holds_text(target.type) && !is_known)) {
    return store_label(state, operand, column, target.type == "enum" ? target.type_sql : "text");
  }
  const Operand text = as_text(state, operand);
  if (target.type.starts_with('_') && column.type == Type::kSet) {
    return "string_to_array(" + text.sql + ", ',')::" + target.type_sql;
  }
  // A cast to varchar(n) would cut the text, where the assignment refuses it.
  if (holds_text(target.type))
    return column.type == Type::kChar && !text.literal ? "rtrim(" + text.sql + ")" : text.sql;
  if (text.literal) return text_literal(*text.literal) + "::" + target.type_sql;
  state.may_raise = true;
  state.immutable = state.immutable && (target.type == "uuid" || target.type == "inet" || target.type == "json");
  return text.sql + "::" + target.type_sql;
}

std::string store_bytes(State& state, const Operand& operand, const schema::Column& column,
                        const TargetColumn& target) {
  Operand bytes = as_bytes(state, operand);
  if (column.type == Type::kBinary) {
    const std::string length = std::to_string(column.length);
    if (bytes.literal) {
      bytes.literal->resize(std::max<std::size_t>(column.length, bytes.literal->size()), '\0');
      bytes = bytes_constant(*bytes.literal);
    } else {
      bytes.sql = "substr(" + bytes.sql + " || decode(repeat('00', " + length + "), 'hex'), 1, " + length + ")";
    }
  }
  if (target.type == "uuid") return "encode(" + bytes.sql + ", 'hex')::uuid";
  if (target.type != "bytea") refuse("a binary string cannot be stored as " + target.type_sql);
  return bytes.sql;
}

}  // namespace

std::string round_as_stored(const std::string& number, int scale) {
  const std::string power = "1e" + std::to_string(scale) + "::float8";
  const std::string value = number + "::float8";
  return "(floor(" + value + ") + round((" + value + " - floor(" + value + ")) * " + power + ") / " + power + ")";
}

Operand read_column(State& state, const schema::Column& column) {
  const TargetColumn target = target_of(state, column);
  Operand operand = read_value(state, column, target);
  if (operand.kind == Kind::kOther) operand.sql = target.sql;
  operand.column = &column;
  return operand;
}

std::string store_in_column(State& state, const Operand& operand, const schema::Column& column) {
  const TargetColumn target = target_of(state, column);
  if (operand.kind == Kind::kNull) return "NULL::" + target.type_sql;
  if (column.type <= Type::kBit) return store_number(state, operand, column, target);
  if (column.type <= Type::kTimestamp) return store_moment(state, operand, column, target);
  if (column.type == Type::kTime) return store_time(state, operand, column) + "::" + target.type_sql;
  if (column.type >= Type::kBinary && column.type <= Type::kBlob) return store_bytes(state, operand, column, target);
  if (column.type == Type::kGeometry || column.type == Type::kVector) {
    refuse("values of type " + schema::type_text(column) + " have no translation");
  }
  return store_text(state, operand, column, target);
}

}  // namespace cdc::translate
