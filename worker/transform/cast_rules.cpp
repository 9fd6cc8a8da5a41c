// A MySQL type is read by the parser of DDL, so it may be spelled in every way that MySQL accepts.
#include "worker/transform/cast_rules.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <utility>

#include "worker/pg/error.h"
#include "worker/schema/grammar.h"
#include "worker/schema/text.h"
#include "worker/values/extension_types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <lib/stringinfo.h>
#include <parser/parse_type.h>
#include <utils/json.h>
}

namespace cdc::transform {
namespace {

using schema::Type;

constexpr int kColumnRank = 10;

pg::Error unreadable_key(const std::string& key) {
  return {ERRCODE_INVALID_PARAMETER_VALUE, "\"" + key + "\" in casts is neither a MySQL type nor a column", "",
          "Write a type such as \"binary(16)\" or \"int unsigned\", or a column with its table, as in "
          "\"orders.note\"."};
}

// The names between the dots, without their quotes. Empty for a type, where a dot can only be within parentheses.
std::vector<std::string> dotted_names(const std::string& key) {
  if (key.find('.') >= key.find('(') && key.find_first_of("`\"") > key.find('(')) return {};
  std::vector<std::string> names;
  std::string_view rest = key;
  for (bool more = true; more;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    std::string name;
    const bool is_quoted = rest.starts_with('`') || rest.starts_with('"');
    if (is_quoted) {
      const char quote = rest.front();
      std::size_t i = 1;
      // A doubled quote stands for one.
      for (; i < rest.size() && (rest[i] != quote || (i + 1 < rest.size() && rest[i + 1] == quote)); ++i) {
        name += rest[i];
        if (rest[i] == quote) ++i;
      }
      if (i == rest.size()) throw unreadable_key(key);
      rest.remove_prefix(i + 1);
    }
    const std::size_t dot = rest.find('.');
    const std::string bare = boost::algorithm::trim_copy(std::string(rest.substr(0, dot)));
    if (is_quoted != bare.empty()) throw unreadable_key(key);
    names.push_back(is_quoted ? name : bare);
    more = dot != std::string_view::npos;
    rest.remove_prefix(more ? dot + 1 : rest.size());
  }
  return names.size() > 1 ? names : std::vector<std::string>{};
}

void read_mysql_type(CastRule& rule) {
  const schema::Dialect dialect;
  schema::Tokens words(rule.key, dialect);
  if (words.at_any({"ENUM", "SET"}) && words.peek(1).kind == schema::Token::Kind::kEnd) {
    rule.subject.type = words.at("SET") ? Type::kSet : Type::kEnum;
    return;
  }
  const bool is_geometry = words.at("GEOMETRY");
  rule.has_size = words.at_any({"BOOL", "BOOLEAN"});
  for (; !words.at_end(); words.skip()) {
    rule.has_size = rule.has_size || words.at("(");
    rule.has_sign = rule.has_sign || words.at_any({"SIGNED", "UNSIGNED", "ZEROFILL", "SERIAL"});
  }

  schema::Tokens in(rule.key, dialect);
  schema::ColumnClause clause;
  schema::Clauses clauses;
  schema::parse_column(in, {}, clause, clauses);
  in.expect_end();
  rule.subject = clause.column;
  if (!rule.subject.charset.empty() || !rule.subject.collation.empty() || !rule.subject.nullable ||
      clause.default_value || clause.binary_collation || clause.sized || !clauses.indexes.empty()) {
    throw unreadable_key(rule.key);
  }
  if (rule.subject.type == Type::kGeometry && !is_geometry) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "casts cannot tell \"" + rule.key + "\" from other spatial types",
                    "", "Write \"geometry\" for all of them, or name the column, as in \"places.location\".");
  }
  // The width in INT(11) is only for display. That in TINYINT(1) marks a flag.
  if (schema::is_integer(rule.subject.type) && rule.subject.type != Type::kTinyInt) rule.has_size = false;
  if (rule.subject.type == Type::kYear) rule.has_size = false;
}

std::string json_string(const std::string& value) {
  return pg::call([&] {
    StringInfoData buffer;
    initStringInfo(&buffer);
    escape_json(&buffer, value.c_str());
    return buffer.data;
  });
}

}  // namespace

CastRule::CastRule(std::string own_key, std::string own_type) : key(std::move(own_key)), type(std::move(own_type)) {
  const std::vector<std::string> names = dotted_names(key);
  if (names.size() > 3 || std::ranges::count(names, "") != 0) throw unreadable_key(key);
  if (!names.empty()) {
    table = {names.size() == 3 ? names[0] : "", names[names.size() - 2]};
    subject.name = names.back();
    return;
  }
  try {
    read_mysql_type(*this);
  } catch (const schema::Error&) {
    throw unreadable_key(key);
  }
}

bool CastRule::names(const schema::TableName& name) const {
  return schema::same_name(table.table, name.table) &&
         (table.database.empty() || schema::same_name(table.database, name.database));
}

int CastRule::rank(const schema::Column& column) const {
  if (is_for_column()) {
    return schema::same_name(subject.name, column.name) ? kColumnRank + (table.database.empty() ? 0 : 1) : 0;
  }
  if (subject.type != (column.is_json ? Type::kJson : column.type)) return 0;
  // TEXT and MEDIUMTEXT are types of their own, though they differ only in their size.
  const bool compares_size = has_size || subject.type == Type::kText || subject.type == Type::kBlob;
  if (compares_size &&
      (subject.length != column.length || subject.scale != column.scale || subject.labels != column.labels)) {
    return 0;
  }
  if (has_sign && subject.is_unsigned != column.is_unsigned) return 0;
  return 1 + (has_size ? 2 : 0) + (has_sign ? 1 : 0);
}

bool CastRule::has_same_subject(const CastRule& other) const {
  if (is_for_column() != other.is_for_column()) return false;
  if (!is_for_column()) return subject == other.subject && has_size == other.has_size && has_sign == other.has_sign;
  return schema::same_name(subject.name, other.subject.name) && names(other.table) && other.names(table);
}

values::PgType CastRule::resolve() const {
  if (type == "citext" && values::find_citext() != InvalidOid) return {values::find_citext()};
  values::PgType resolved;
  try {
    pg::call([&] { parseTypeString(type.c_str(), &resolved.oid, &resolved.modifier, {}); });
  } catch (pg::Error& error) {
    error.message = "cannot cast \"" + key + "\" to \"" + type + "\": " + error.message;
    error.cursor_position = 0;
    if (error.hint.empty()) error.hint = "Name a type that this PostgreSQL database has in casts.";
    throw;
  }
  return resolved;
}

std::vector<CastRule> cast_rules(const catalog::Casts& casts) {
  std::vector<CastRule> rules;
  for (const auto& [key, type] : casts) rules.emplace_back(key, type);
  return rules;
}

const CastRule* find_rule(const std::vector<CastRule>& rules, const schema::Column& column) {
  const auto best = std::ranges::max_element(rules, {}, [&](const CastRule& rule) { return rule.rank(column); });
  return best == rules.end() || best->rank(column) == 0 ? nullptr : &*best;
}

catalog::Casts casts_for_table(const catalog::Casts& casts, const schema::TableName& table) {
  catalog::Casts own;
  for (const CastRule& rule : cast_rules(casts)) {
    if (!rule.is_for_column() || rule.names(table)) own[rule.key] = rule.type;
  }
  return own;
}

std::string column_rule_key(const schema::TableName& table, const std::string& column) {
  return schema::display({table.table, column});
}

std::string plain_cast_sql(const std::string& target, const catalog::Casts& casts, const schema::Table& table,
                           const schema::Column& column) {
  catalog::Casts wanted;
  for (const CastRule& rule : cast_rules(casts)) {
    if (!rule.is_for_column()) {
      wanted[rule.key] = rule.type;
    } else if (const auto place = schema::find_column(table, rule.subject.name)) {
      wanted[column_rule_key(table.name, table.columns[*place].name)] = rule.type;
    }
  }
  wanted[column_rule_key(table.name, column.name)] = values::type_sql(values::natural_type(column));
  std::string json;
  for (const auto& [key, type] : wanted) json += ", " + json_string(key) + ": " + json_string(type);
  return "SELECT mysql_cdc.alter_table(" + pg::quote_text(target) + ", casts => " +
         pg::quote_text('{' + json.substr(2) + '}') + ");";
}

}  // namespace cdc::transform
