// The bounds come from the source's types, since a created target's text and bytea have no length.
#include "worker/upkeep/index_parts.h"

#include <algorithm>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/schema/charsets.h"
#include "worker/schema/tokens.h"
#include "worker/setup/auto_mapping.h"
#include "worker/store/relation_info.h"
#include "worker/translate/translate.h"
#include "worker/upkeep/index_statement.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type.h>
#include <nodes/nodeFuncs.h>
#include <nodes/parsenodes.h>
#include <utils/lsyscache.h>
}

namespace cdc::upkeep {
namespace {

using schema::Type;

constexpr std::uint64_t kUnbounded = std::uint64_t{1} << 32;
constexpr std::uint64_t kLongestScalar = 100;  // a number or a time, even as text
constexpr std::uint64_t kHeaderBytes = 8;      // a value's length, and its alignment
// MySQL refuses an index on an expression whose result may be longer. A character may grow to three bytes in UTF-8.
constexpr std::uint64_t kLongestExpression = 3072 * 3;
// Functional indexes exist only on MySQL 8.
const schema::Dialect kExpressionDialect = [] {
  schema::Dialect dialect;
  dialect.flavor = schema::Flavor::kMySql;
  dialect.version = 80400;
  return dialect;
}();

// In UTF-8, where an invalid byte becomes three.
std::uint64_t longest_source_value(const schema::Column& column, Oid type) {
  std::uint64_t bytes = 0;
  switch (column.type) {
    case Type::kChar:
    case Type::kVarChar:
      return column.length * (schema::bytes_per_character(column.charset) == 4 ? 4 : 3);
    case Type::kText:
      return column.length * 3;
    case Type::kEnum:
      for (const std::string& label : column.labels) bytes = std::max<std::uint64_t>(bytes, label.size());
      return bytes;
    case Type::kSet:
      for (const std::string& label : column.labels) bytes += label.size() + kHeaderBytes;
      return bytes + kLongestScalar;
    case Type::kBinary:
    case Type::kVarBinary:
    case Type::kBlob:
      return type == BYTEAOID ? column.length : 2 * column.length + 2;
    case Type::kJson:
    case Type::kGeometry:
    case Type::kVector:
      return kUnbounded;
    default:
      return kLongestScalar;
  }
}

std::uint64_t entry_bytes(Oid type, std::uint64_t longest_value) {
  constexpr std::uint64_t kJsonbGrowth = 8;  // over its text, for an array of digits
  const int length = pg::call([&] { return get_typlen(type); });
  if (length > 0) return static_cast<std::uint64_t>(length) + kHeaderBytes;
  return longest_value * (type == JSONBOID ? kJsonbGrowth : 1) + kHeaderBytes;
}

struct OuterCast {
  std::string operand;
  bool is_to_text = false;
  bool is_to_array = false;
};

// Nothing unless the expression is one CAST, with or without a COLLATE.
std::optional<OuterCast> outer_cast(const std::string& expression) {
  schema::Tokens in(expression, kExpressionDialect);
  while (in.accept("(")) {
  }
  if (!in.accept("CAST (")) return std::nullopt;
  const std::size_t begin = in.peek().begin;
  while (!in.at("AS")) in.skip();
  OuterCast cast{.operand = in.text_since(begin), .is_to_text = in.at("AS CHAR")};
  for (; !in.at(")"); in.skip()) cast.is_to_array = in.at("ARRAY");
  while (in.accept(")") || (in.accept("COLLATE") && !in.setting().empty())) {
  }
  return in.at_end() ? std::optional(std::move(cast)) : std::nullopt;
}

// For j->>'path' and its spelling with functions: the expression that gives the same member as JSON.
std::optional<std::string> unquoted_member(const std::string& expression) {
  schema::Tokens in(expression, kExpressionDialect);
  while (in.accept("(")) {
  }
  const bool is_call = in.accept("JSON_UNQUOTE ( JSON_EXTRACT (");
  if (!in.peek().is_name()) return std::nullopt;
  const std::string column = in.name();
  if (!in.accept(is_call ? "," : "- > >")) return std::nullopt;
  const std::size_t begin = in.peek().begin;
  if (in.peek().kind == schema::Token::Kind::kWord) in.take();  // the string's character set
  if (const std::string path = in.take().text; path.size() < 2 || path.find('>') != std::string::npos)
    return std::nullopt;
  std::string member = "json_extract(" + schema::quote(column) + ", " + in.text_since(begin) + ")";
  while (in.accept(")")) {
  }
  return in.at_end() ? std::optional(std::move(member)) : std::nullopt;
}

// Whether the result can be much longer than the columns and constants that go into it.
bool may_lengthen(const std::string& expression) {
  for (schema::Tokens in(expression, kExpressionDialect); !in.at_end(); in.take()) {
    if (in.at_any({"REPEAT (", "SPACE (", "LPAD (", "RPAD (", "REPLACE (", "REGEXP_REPLACE (", "HEX (", "TO_BASE64 (",
                   "CONCAT_WS (", "JSON_QUOTE (", "DATE_FORMAT (", "BINARY ("})) {
      return true;
    }
  }
  return false;
}

std::string type_for_translator(Oid type) {
  return pg::query("SELECT CASE typtype WHEN 'e' THEN 'enum' ELSE typname END FROM pg_type WHERE oid = $1", {type})
      .at(0)
      .text(0);
}

// Has PostgreSQL parse the part, and fills in its type and collation.
void analyze_expression(Oid target, IndexablePart& part) {
  const auto error = setup::attempt([&] {
    const pg::AsRole owner(pg::relation_owner(target));
    const IndexStmt* statement = parse_index(target, create_index_sql(target, "", "(" + part.sql + ")"));
    pg::call([&] {
      const Node* expression = linitial_node(IndexElem, statement->indexParams)->expr;
      part.type = getBaseType(exprType(expression));
      part.collation = exprCollation(expression);
    });
  });
  if (error) throw schema::Error("its expression does not fit the target: " + error->message);
}

}  // namespace

IndexParts::IndexParts(const std::vector<MappedTable>& tables) : target_(tables.at(0).mapping.target) {
  for (const store::TargetColumn& column : store::columns_of(target_)) {
    IndexablePart& part = columns_[column.name];
    part.sql = pg::quote_name(column.name);
    pg::call([&] {
      int32 modifier = 0;
      get_atttypetypmodcoll(target_, column.number, &part.type, &modifier, &part.collation);
      part.type = getBaseType(part.type);
    });
  }
  for (const MappedTable& mapped : tables) {
    for (std::size_t i = 0; i < mapped.table.columns.size(); ++i) {
      const auto found = columns_.find(mapped.target_columns[i]);
      if (found == columns_.end()) continue;
      IndexablePart& part = found->second;
      const schema::Column& column = mapped.table.columns[i];
      part.bytes = std::max(part.bytes, entry_bytes(part.type, longest_source_value(column, part.type)));
      part.characters = std::max(part.characters, column.length);
    }
  }
}

IndexablePart IndexParts::find(const MappedTable& mapped, const schema::IndexPart& part) const {
  return part.column.empty() ? expression_part(mapped, part.expression.text) : column_part(mapped, part.column);
}

IndexablePart IndexParts::column_part(const MappedTable& mapped, const std::string& source_column) const {
  const auto place = schema::find_column(mapped.table, source_column);
  const auto found = place ? columns_.find(mapped.target_columns[*place]) : columns_.end();
  if (found != columns_.end()) return found->second;
  throw schema::Error(mapped.mapping.query.empty()
                          ? "column " + schema::quote(source_column) + " is not in the target"
                          : "the query does not pass column " + schema::quote(source_column) + " through");
}

IndexablePart IndexParts::expression_part(const MappedTable& mapped, const std::string& expression) const {
  if (expression.empty()) throw schema::Error("its expression is not known");
  const std::optional<OuterCast> cast = outer_cast(expression);
  const bool is_multi_valued = cast && cast->is_to_array;
  // MySQL needs the cast to index a JSON member, and uses the index for queries that have none. So must this one serve.
  const std::optional<std::string> member =
      cast && cast->is_to_text && !is_multi_valued ? unquoted_member(cast->operand) : std::nullopt;
  std::uint64_t input_bytes = expression.size() + kLongestScalar;
  translate::Context context{.table = &mapped.table, .dialect = kExpressionDialect};
  context.time_zone = mapped.mapping.settings.time_zone;
  context.column = [&](const schema::Column& column) {
    const IndexablePart part = column_part(mapped, column.name);
    input_bytes += part.bytes;
    return std::optional(translate::TargetColumn{part.sql, type_for_translator(part.type), ""});
  };
  translate::Translation translation =
      translate::value(is_multi_valued ? cast->operand : member.value_or(expression), context);
  if (!translation.immutable) throw schema::Error("PostgreSQL cannot index its expression, which is not immutable");
  if (translation.may_raise) throw schema::Error("its expression could raise an error, and so refuse a row");
  if (const std::size_t last_step = translation.sql.rfind(" -> "); member && last_step != std::string::npos) {
    translation.sql.replace(last_step, 4, " ->> ");
  }

  IndexablePart part{.sql = "(" + translation.sql + ")", .is_multi_valued = is_multi_valued};
  analyze_expression(target_, part);
  // A change of case can lengthen a character by half.
  const std::uint64_t longest = may_lengthen(expression) ? kUnbounded : input_bytes * 3 / 2;
  part.bytes = entry_bytes(part.type, std::min(longest, kLongestExpression));
  return part;
}

}  // namespace cdc::upkeep
