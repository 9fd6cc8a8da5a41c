// A target's types are often wider than MySQL's: smallint for TINYINT UNSIGNED, text for VARCHAR(20) or an ENUM. A
// check refuses what MySQL's type refuses in a strict sql_mode, and a trigger stores what MySQL stores where it accepts
// a value but changes it, as 'ACTIVE' for the label 'active'.
#include <algorithm>
#include <map>

#include "worker/cutover/plan.h"
#include "worker/pg/spi.h"
#include "worker/source/tables.h"

namespace cdc::cutover {
namespace {

using schema::Type;

// Both are SQL with `value` in them, and either may be empty.
struct TypeRule {
  std::string suffix{};   // of the item's name
  std::string valid{};    // the check
  std::string differs{};  // true if the trigger is needed
  std::string stored{};   // what the trigger then assigns
};

// FLOAT(M,D) and DOUBLE(M,D) round the fraction to D digits, and hold M - D digits before the point.
TypeRule digits_rule(const schema::Column& column, const std::string& type, const std::string& value) {
  const bool is_single = type == "float4" || column.type == Type::kFloat;
  const int whole_digits = static_cast<int>(column.length) - column.scale;
  const std::string rounded = translate::round_as_stored(value, column.scale) + "::" + type;
  // With more digits than the type has, the highest value is stored as the limit itself, or just above it.
  const std::string limit = "1e" + std::to_string(whole_digits) + (is_single && whole_digits <= 38 ? "::float4" : "");
  const char* below = column.length > (is_single ? 6U : 15U) ? " <= " : " < ";
  return {"range", "abs(" + value + ")" + below + limit + (column.is_unsigned ? " AND " + value + " >= 0" : ""),
          value + " <> " + rounded, rounded};
}

TypeRule number_rule(const schema::Column& column, const Column& target, const std::string& value) {
  static const std::map<std::string, int> kTargetBits{{"int2", 16}, {"int4", 32}, {"int8", 64}, {"numeric", 128}};
  constexpr int kBits[] = {8, 16, 24, 32, 64};
  const auto target_bits = kTargetBits.find(target.stored.type);
  const bool is_float = target.stored.type == "float4" || target.stored.type == "float8";
  if (target_bits == kTargetBits.end() && !is_float) return {};
  if (column.type == Type::kYear) {
    return {"range", value + " = 0 OR " + value + " BETWEEN 1901 AND 2155", value + " BETWEEN 1 AND 99",
            value + " + CASE WHEN " + value + " < 70 THEN 2000 ELSE 1900 END"};
  }
  if (is_float && (column.type == Type::kFloat || column.type == Type::kDouble) && column.length != 0)
    return digits_rule(column, target.stored.type, value);
  if (!schema::is_integer(column.type) && column.type != Type::kBit) {
    return column.is_unsigned ? TypeRule{"range", value + " >= 0"} : TypeRule{};
  }
  const int bits = column.type == Type::kBit ? static_cast<int>(column.length) : kBits[static_cast<int>(column.type)];
  const bool is_unsigned = column.is_unsigned || column.type == Type::kBit;
  if (is_float || (!is_unsigned && bits >= target_bits->second)) return {};
  const std::uint64_t most = UINT64_MAX >> (64 - bits + (is_unsigned ? 0 : 1));
  return {"range",
          value + " BETWEEN " + (is_unsigned ? "0" : "-" + std::to_string(most + 1)) + " AND " + std::to_string(most)};
}

TypeRule label_rule(const schema::Column& column, const Column& target, const std::string& value) {
  if (std::ranges::count(column.labels, source::kUnknownLabel) > 0)
    throw schema::Error("the server does not reveal a label");
  std::string list;
  for (const std::string& label : column.labels) list += (list.empty() ? "" : ", ") + pg::quote_text(label);
  const std::string labels = "ARRAY[" + list + "]";
  const auto key = [&](const std::string& text) {
    return column.collation.ends_with("_ci") ? "lower(rtrim(" + text + "))" : "rtrim(" + text + ")";
  };
  if (target.stored.type == "enum") {
    return target.enum_labels > column.labels.size() ? TypeRule{"labels", value + "::text IN (" + list + ")"}
                                                     : TypeRule{};
  }
  const std::string text = target.stored.type == "text" ? value : value + "::text";
  if (column.type == Type::kEnum && target.is_text()) {
    const std::string by_name =
        "(SELECT min(label) FROM unnest(" + labels + ") label WHERE " + key("label") + " = " + key(text) + ")";
    const std::string by_number = "(" + labels + ")[substring(" + text + " FROM '^[0-9]{1,5}$')::integer]";
    return {"labels", text + " IN (" + list + ")", text + " NOT IN (" + list + ")",
            "coalesce(" + by_name + ", " + by_number + ", " + text + ")"};
  }
  if (column.type != Type::kSet || (!target.is_text() && target.stored.type != "_text")) return {};
  // The members in the order of the labels, each once. An unknown one stays, for the check to refuse.
  const std::string members = target.is_text() ? "string_to_array(" + text + ", ',')" : value;
  const std::string sorted = "ARRAY(SELECT coalesce(label, member) FROM unnest(" + members +
                             ") member LEFT JOIN unnest(" + labels + ") WITH ORDINALITY known (label, place) ON " +
                             key("label") + " = " + key("member") + " GROUP BY 1, place ORDER BY place)";
  return {"labels", members + " <@ " + labels, "cardinality(" + members + ") > 1 OR NOT " + members + " <@ " + labels,
          target.is_text() ? "array_to_string(" + sorted + ", ',')" : sorted};
}

TypeRule string_rule(const schema::Column& column, const Column& target, const std::string& value) {
  const std::string most = std::to_string(column.length);
  if (column.length >= std::uint64_t{1} << 30) return {};  // more than PostgreSQL holds
  if (target.stored.type == "bytea") {
    if (column.type != Type::kBinary) return {"length", "octet_length(" + value + ") <= " + most};
    return {"length", "octet_length(" + value + ") <= " + most, "octet_length(" + value + ") < " + most,
            value + " || decode(repeat('00', " + most + " - octet_length(" + value + ")), 'hex')"};
  }
  if (!target.is_text()) return {};
  const std::string text = target.stored.type == "text" ? value : value + "::text";
  const bool counts_bytes = column.type == Type::kText && column.charset.starts_with("utf8");
  TypeRule rule{"length", (counts_bytes ? "octet_length(" : "char_length(") + text + ") <= " + most};
  // varchar(n) has n + 4 as its modifier.
  if (!counts_bytes && target.modifier >= 0 && static_cast<std::uint64_t>(target.modifier) <= column.length + 4)
    rule.valid.clear();
  if (column.type == Type::kChar) {
    rule.differs = text + " LIKE '% '";
    rule.stored = "rtrim(" + text + ")";
  }
  return rule;
}

// MySQL rounds the digits of a second that a column has no room for, and MariaDB cuts them.
TypeRule time_rule(const Server& server, const schema::Column& column, const Column& target, const std::string& value) {
  const std::string& type = target.stored.type;
  const bool cuts = server.dialect.flavor == schema::Flavor::kMariaDb
                        ? server.sql_mode.find("TIME_ROUND_FRACTIONAL") == std::string::npos
                        : server.sql_mode.find("TIME_TRUNCATE_FRACTIONAL") != std::string::npos;
  if (type == "interval") {
    TypeRule rule{"range", value + " > interval '-839 hours' AND " + value + " < interval '839 hours'"};
    if (column.scale == 6) return rule;
    const std::string excess = "extract(microseconds FROM " + value + ") % 1e" + std::to_string(6 - column.scale);
    rule.differs = excess + " <> 0";
    rule.stored = cuts ? value + " - " + excess + " * interval '1 microsecond'"
                       : value + "::interval(" + std::to_string(column.scale) + ")";
    return rule;
  }
  if ((type != "timestamp" && type != "timestamptz") || column.scale == 6 ||
      (target.modifier >= 0 && target.modifier <= column.scale)) {
    return {};
  }
  const std::string rounded = value + "::" + type + "(" + std::to_string(column.scale) + ")";
  const std::string cut = rounded + " - CASE WHEN " + rounded + " > " + value + " THEN interval '1 second' / 1e" +
                          std::to_string(column.scale) + " ELSE interval '0' END";
  return {"precision", "", value + " <> " + rounded, cuts ? cut : rounded};
}

TypeRule with_null_as_now(TypeRule rule, const schema::Column& column, const std::string& value) {
  const std::string now =
      "date_bin(interval '1 second' / 1e" + std::to_string(column.scale) + ", statement_timestamp(), 'epoch')";
  if (rule.differs.empty()) return {"precision", "", value + " IS NULL", now};
  rule.differs += " OR " + value + " IS NULL";
  rule.stored = "coalesce(" + rule.stored + ", " + now + ")";
  return rule;
}

TypeRule rule_of(const Server& server, const schema::Column& column, const Column& target, const std::string& value) {
  if (column.type <= Type::kBit) return number_rule(column, target, value);
  if (column.type == Type::kEnum || column.type == Type::kSet) return label_rule(column, target, value);
  if (column.type >= Type::kChar && column.type <= Type::kBlob) return string_rule(column, target, value);
  if (column.type == Type::kTimestamp && !column.nullable && server.takes_null_for_now &&
      target.stored.type == "timestamptz") {
    return with_null_as_now(time_rule(server, column, target, value), column, value);
  }
  if (column.type >= Type::kDateTime && column.type <= Type::kTime) return time_rule(server, column, target, value);
  return {};
}

void fill_type_item(Plan& plan, Item& item, const schema::Column& column) {
  const Table& table = *item.table;
  const Column& target = *item.column;
  const auto rule = [&](const char* row) { return rule_of(plan.server, column, target, row + target.sql()); };
  item.detail = "MySQL's type is " + schema::type_text(column) + ".";
  if (const TypeRule own = rule(""); !own.valid.empty()) {
    item.constraint = plan.new_constraint_name(table, item.name);
    item.action = "ADD CONSTRAINT " + pg::quote_name(item.constraint) + " CHECK (" + own.valid + ")";
    item.checks = {plan.check_rows(table, "NOT (" + rule("t.").valid + ")")};
    item.offence = "a value in " + target.sql() + " that is not a " + schema::type_text(column);
    item.shown = {target.sql()};
  }
  const TypeRule of_new = rule("NEW.");
  if (of_new.differs.empty() || column.generated != schema::Generated::kNo || target.is_generated) return;
  const std::string function = add_trigger_function(
      plan, item, "_as_stored",
      "#variable_conflict use_column\nBEGIN NEW." + target.sql() + " := " + of_new.stored + "; RETURN NEW; END");
  item.statements.push_back("CREATE OR REPLACE TRIGGER mysql_as_stored_" + std::to_string(target.number) +
                            " BEFORE INSERT OR UPDATE OF " + target.sql() + " ON " + table.name +
                            " FOR EACH ROW WHEN (" + of_new.differs + ") EXECUTE FUNCTION " + function + "()");
}

}  // namespace

void add_type_items(Plan& plan, const Table& table) {
  if (!table.unfit.empty()) return;  // these are no objects of their own, which a user would miss in the list
  for (const schema::Column& column : table.source.columns) {
    const auto target = table.columns.find(column.name);
    if (target == table.columns.end()) continue;
    const bool has_unknown_label = std::ranges::count(column.labels, source::kUnknownLabel) > 0;
    const TypeRule rule =
        has_unknown_label ? TypeRule{"labels", "?"} : rule_of(plan.server, column, target->second, "value");
    if (rule.valid.empty() && (rule.differs.empty() || column.generated != schema::Generated::kNo)) continue;
    plan.add(table, Kind::kCheck, column_item_name(table, column.name, rule.suffix), [&](Item& item) {
      item.column = &target->second;
      fill_type_item(plan, item, column);
    });
  }
}

}  // namespace cdc::cutover
