// Reads a column's definition: its type under any of its names, and its attributes.
#include <algorithm>
#include <array>
#include <utility>

#include "worker/schema/grammar.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

using Kind = Token::Kind;

struct Spelling {
  std::string_view phrase;
  Type type;
  std::uint64_t length = 0;
};

// The first match wins, so a longer phrase comes before its prefix: DOUBLE PRECISION before DOUBLE.
// clang-format off
constexpr auto kSpellings = std::to_array<Spelling>({
    {"INT", Type::kInt}, {"INTEGER", Type::kInt}, {"INT4", Type::kInt},
    {"VARCHAR", Type::kVarChar}, {"VARCHARACTER", Type::kVarChar}, {"CHAR VARYING", Type::kVarChar},
    {"CHARACTER VARYING", Type::kVarChar}, {"NVARCHAR", Type::kVarChar}, {"NCHAR VARCHAR", Type::kVarChar},
    {"NCHAR VARYING", Type::kVarChar}, {"CHAR", Type::kChar, 1}, {"CHARACTER", Type::kChar, 1},
    {"NCHAR", Type::kChar, 1},
    {"BIGINT", Type::kBigInt}, {"INT8", Type::kBigInt}, {"SERIAL", Type::kBigInt},
    {"TINYINT", Type::kTinyInt}, {"INT1", Type::kTinyInt}, {"BOOL", Type::kTinyInt, 1}, {"BOOLEAN", Type::kTinyInt, 1},
    {"SMALLINT", Type::kSmallInt}, {"INT2", Type::kSmallInt},
    {"MEDIUMINT", Type::kMediumInt}, {"MIDDLEINT", Type::kMediumInt}, {"INT3", Type::kMediumInt},
    {"DECIMAL", Type::kDecimal, 10}, {"DEC", Type::kDecimal, 10}, {"NUMERIC", Type::kDecimal, 10},
    {"FIXED", Type::kDecimal, 10},
    {"FLOAT", Type::kFloat}, {"FLOAT4", Type::kFloat}, {"DOUBLE PRECISION", Type::kDouble}, {"DOUBLE", Type::kDouble},
    {"FLOAT8", Type::kDouble}, {"REAL", Type::kDouble},
    {"BIT", Type::kBit, 1}, {"YEAR", Type::kYear}, {"SQL_TSI_YEAR", Type::kYear}, {"DATE", Type::kDate},
    {"DATETIME", Type::kDateTime}, {"TIMESTAMP", Type::kTimestamp}, {"TIME", Type::kTime},
    {"BINARY", Type::kBinary, 1}, {"VARBINARY", Type::kVarBinary},
    {"TINYBLOB", Type::kBlob, 0xff}, {"BLOB", Type::kBlob, 0xffff}, {"MEDIUMBLOB", Type::kBlob, 0xffffff},
    {"LONG VARBINARY", Type::kBlob, 0xffffff}, {"LONGBLOB", Type::kBlob, 0xffffffff},
    {"TINYTEXT", Type::kText, 0xff}, {"TEXT", Type::kText, 0xffff}, {"MEDIUMTEXT", Type::kText, 0xffffff},
    {"LONG VARCHAR", Type::kText, 0xffffff}, {"LONG CHAR VARYING", Type::kText, 0xffffff},
    {"LONG", Type::kText, 0xffffff}, {"LONGTEXT", Type::kText, 0xffffffff},
    {"ENUM", Type::kEnum}, {"SET", Type::kSet}, {"JSON", Type::kJson},
    {"GEOMETRY", Type::kGeometry}, {"POINT", Type::kGeometry}, {"LINESTRING", Type::kGeometry},
    {"POLYGON", Type::kGeometry}, {"MULTIPOINT", Type::kGeometry}, {"MULTILINESTRING", Type::kGeometry},
    {"MULTIPOLYGON", Type::kGeometry}, {"GEOMETRYCOLLECTION", Type::kGeometry}, {"GEOMCOLLECTION", Type::kGeometry},
    {"UUID", Type::kUuid}, {"INET4", Type::kInet4}, {"INET6", Type::kInet6}, {"VECTOR", Type::kVector, 2048},
});
// clang-format on

constexpr std::uint32_t kMostFloatBits = 24;
constexpr std::uint32_t kMostSecondDigits = 6;
constexpr std::uint32_t kMostDecimalDigits = 65;

void parse_labels(Tokens& in, Column& column) {
  in.expect("(");
  do {
    if (in.peek().kind != Kind::kString && in.peek().kind != Kind::kBytes) in.fail("a label");
    column.labels.push_back(in.take().text);
  } while (in.accept(","));
  in.expect(")");
}

void parse_size(Tokens& in, ColumnClause& clause) {
  Column& column = clause.column;
  const std::uint32_t size = in.number();
  const bool has_scale = in.accept(",");
  const std::uint32_t scale = has_scale ? in.number() : 0;
  in.expect(")");
  const auto require = [&](bool valid) {
    if (!valid) throw Error("column " + quote(column.name) + " has an impossible size");
  };
  switch (column.type) {
    case Type::kDecimal:
      require(size <= kMostDecimalDigits && scale <= size);
      [[fallthrough]];
    case Type::kFloat:
    case Type::kDouble:
      require(size <= 0xff && scale <= size);
      if (column.type == Type::kFloat && !has_scale && size > kMostFloatBits) column.type = Type::kDouble;
      if (size != 0 && (has_scale || column.type == Type::kDecimal)) column.length = size;
      column.scale = static_cast<int>(scale);
      break;
    case Type::kDateTime:
    case Type::kTimestamp:
    case Type::kTime:
      require(size <= kMostSecondDigits);
      column.scale = static_cast<int>(size);
      break;
    case Type::kText:
    case Type::kBlob:
      clause.sized = size != 0;
      if (clause.sized) column.length = size;
      break;
    case Type::kBit:
      require(size <= 64);
      column.length = std::max(size, 1U);
      break;
    case Type::kChar:
    case Type::kBinary:
      require(size <= 0xff);
      [[fallthrough]];
    case Type::kVarChar:
    case Type::kVarBinary:
    case Type::kVector:
      column.length = size;
      break;
    case Type::kYear:
      if (size == 2 && in.mariadb()) throw Error("YEAR(2) is not supported; make " + quote(column.name) + " a YEAR");
      break;
    default:
      column.length = column.type == Type::kTinyInt && size == 1 ? 1 : 0;
  }
}

void add_index(const ColumnClause& column, Index::Kind kind, Clauses& clauses) {
  IndexClause& clause = clauses.indexes.emplace_back();
  clause.index.kind = kind;
  clause.index.parts = {{.column = column.column.name}};
  if (column.conditional) clause.of_optional_column = column.column.name;
}

void make_serial(ColumnClause& clause, Clauses& clauses) {
  clause.column.auto_increment = true;
  clause.column.nullable = false;
  add_index(clause, Index::Kind::kUnique, clauses);
}

void parse_type(Tokens& in, ColumnClause& clause, Clauses& clauses) {
  Column& column = clause.column;
  const std::uint64_t mode = in.dialect().sql_mode;
  const bool renames_types = (mode & (kOracleMode | kMaxDbMode)) != 0 && in.at_any({"DATE", "TIMESTAMP", "BLOB"});
  if (renames_types) throw Error("the sql_mode changes the meaning of the type of column " + quote(column.name));
  if (in.accept("NATIONAL") || in.at_any({"NCHAR", "NVARCHAR"})) column.charset = "utf8mb3";
  const auto* spelling = std::ranges::find_if(kSpellings, [&](const Spelling& s) { return in.accept(s.phrase); });
  if (spelling == kSpellings.end()) in.fail("a known type for column " + quote(column.name));

  column.type = spelling->phrase == "REAL" && (mode & kRealAsFloat) != 0 ? Type::kFloat : spelling->type;
  column.length = spelling->length;
  if (column.type == Type::kEnum || column.type == Type::kSet) {
    parse_labels(in, column);
  } else if (in.accept("(")) {
    parse_size(in, clause);
  } else if (spelling->phrase == "SERIAL") {
    column.is_unsigned = true;
    make_serial(clause, clauses);
  } else if (column.type == Type::kJson && in.mariadb()) {
    column.type = Type::kText;
    column.length = 0xffffffff;
    column.charset = "utf8mb4";
    column.is_json = clause.binary_collation = true;
  }
}

bool accept_type_attribute(Tokens& in, ColumnClause& clause) {
  Column& column = clause.column;
  if (in.accept_any({"UNSIGNED", "ZEROFILL"})) {
    column.is_unsigned = column.type <= Type::kDouble && column.type != Type::kYear;
  } else if (in.accept_any({"CHARACTER SET", "CHAR SET", "CHARSET"})) {
    column.charset = in.setting();
  } else if (in.accept("COLLATE")) {
    column.collation = in.setting();
  } else if (in.accept("BINARY")) {
    clause.binary_collation = true;
  } else if (in.accept("ASCII")) {
    column.charset = "latin1";
  } else if (in.accept("UNICODE")) {
    column.charset = "ucs2";
  } else if (in.accept("BYTE")) {
    column.charset = "binary";
  } else if (in.accept("COMPRESSED")) {
    column.compressed = true;
    if (in.accept("=")) in.skip();
  } else {
    return in.accept("SIGNED");
  }
  return true;
}

bool accept_value_attribute(Tokens& in, ColumnClause& clause) {
  Column& column = clause.column;
  if (in.accept("NOT NULL")) {
    column.nullable = clause.explicit_null = false;
    in.accept("ENABLE");
  } else if (in.accept("NULL")) {
    column.nullable = clause.explicit_null = true;
  } else if (in.accept("DEFAULT")) {
    clause.default_value = parse_default(in);
  } else if (in.accept("ON UPDATE")) {
    parse_default(in);
    clause.on_update = true;
  } else if (in.accept("AUTO_INCREMENT")) {
    column.auto_increment = true;
    column.nullable = false;
  } else if (in.accept_any({"GENERATED ALWAYS AS", "AS"})) {
    if (in.at("ROW")) refuse_versioning();
    in.skip();
    column.generated = in.accept_any({"STORED", "PERSISTENT"}) ? Generated::kStored : Generated::kVirtual;
  } else if (in.accept("COMMENT")) {
    column.comment = parse_comment(in);
  } else if (in.accept("INVISIBLE")) {
    column.invisible = true;
  } else if (in.at("WITH SYSTEM VERSIONING")) {
    refuse_versioning();
  } else {
    return false;
  }
  return true;
}

bool is_at_json_check(Tokens& in, const Column& column) {
  return in.at("( JSON_VALID (") && in.peek(3).is_name() && same_name(in.peek(3).text, column.name) &&
         in.peek(4).is(")") && in.peek(5).is(")");
}

bool accept_constraint(Tokens& in, const TableName& table, ColumnClause& clause, Clauses& clauses) {
  std::string name;
  if (in.accept("CONSTRAINT") && !in.at_any({"CHECK", "REFERENCES"})) name = in.name();
  if (in.accept_any({"PRIMARY KEY", "KEY"})) {
    add_index(clause, Index::Kind::kPrimary, clauses);
  } else if (in.accept_any({"UNIQUE KEY", "UNIQUE"})) {
    add_index(clause, Index::Kind::kUnique, clauses);
  } else if (in.accept("SERIAL DEFAULT VALUE")) {
    make_serial(clause, clauses);
  } else if (in.accept("CHECK")) {
    clause.column.is_json = is_at_json_check(in, clause.column);  // it replaces the check that JSON implies
    in.skip();
  } else if (in.at("REFERENCES")) {
    ForeignKeyClause foreign;
    foreign.key.name = name;
    foreign.key.columns = {clause.column.name};
    parse_references(in, table, foreign.key);
    // Older servers read this form and then ignore it.
    if (in.dialect().version < (in.mariadb() ? 100500 : 90000)) return true;
    if (clause.conditional) throw Error("a foreign key is declared within a conditional column");
    clauses.foreign_keys.push_back(std::move(foreign));
    add_index(clause, Index::Kind::kPlain, clauses);
    clauses.indexes.back().index.name = name;
    clauses.indexes.back().for_foreign_key = true;
  } else {
    return false;
  }
  return true;
}

bool accept_idle_attribute(Tokens& in) {
  const bool engine_defined = in.peek().is_name() && in.peek(1).is("=");
  if (!engine_defined &&
      !in.at_any({"COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"})) {
    return in.accept_any(
        {"VIRTUAL", "VISIBLE", "ENFORCED", "NOT ENFORCED", "NOT SECONDARY", "WITHOUT SYSTEM VERSIONING"});
  }
  in.take();
  in.accept("=");
  in.skip();
  return true;
}

std::optional<Literal> accept_literal(Tokens& in) {
  const auto is_text = [](const Token& token) { return token.kind == Kind::kString || token.kind == Kind::kBytes; };
  if (in.accept("NULL")) return Literal{};
  if (in.accept("TRUE")) return Literal{Literal::Kind::kNumber, "1"};
  if (in.accept("FALSE")) return Literal{Literal::Kind::kNumber, "0"};
  if (in.at_any({"-", "+"}) && in.peek(1).kind == Kind::kNumber) {
    const std::string sign = in.take().is("-") ? "-" : "";
    return Literal{Literal::Kind::kNumber, sign + in.take().text};
  }
  if (in.peek().kind == Kind::kNumber) return Literal{Literal::Kind::kNumber, in.take().text};

  // Any other introducer gives the bytes another meaning than they have here.
  if (is_text(in.peek(1)) && (in.at_any({"_utf8mb4", "_utf8mb3", "_utf8", "N", "DATE", "TIME", "TIMESTAMP"}) ||
                              (in.at_any({"_latin1", "_ascii", "_binary", "_gbk"}) && is_ascii(in.peek(1).text)))) {
    in.take();
  }
  if (in.peek().kind == Kind::kBytes) return Literal{Literal::Kind::kBytes, in.take().text};
  if (in.peek().kind != Kind::kString) return std::nullopt;
  Literal literal{Literal::Kind::kString, ""};
  while (in.peek().kind == Kind::kString) literal.text += in.take().text;
  if (literal.text.empty() && in.mariadb() && (in.dialect().sql_mode & kEmptyStringIsNull) != 0) return Literal{};
  return literal;
}

// What MariaDB allows as a default without parentheses: a call, a column, CASE, or a sequence's next value.
void skip_operand(Tokens& in) {
  if (in.at("CASE")) {
    std::size_t depth = 0;
    do {
      if (in.at("CASE")) ++depth;
      if (in.at("END")) --depth;
      in.skip();
    } while (depth != 0);
    return;
  }
  while (in.accept_any({"-", "@", "NEXT VALUE FOR", "PREVIOUS VALUE FOR"})) {
  }
  do {
    in.name();
  } while (in.accept("."));
  if (in.at("(") || in.peek().kind == Kind::kString || in.peek().kind == Kind::kBytes) in.skip();
}

}  // namespace

Literal parse_default(Tokens& in) {
  const std::size_t begin = in.peek().begin;
  const bool parenthesized = in.accept("(");
  std::optional<Literal> literal = accept_literal(in);
  if (literal && (!parenthesized || in.accept(")"))) {
    literal->parenthesized = parenthesized;
    return *literal;
  }
  if (parenthesized) {
    while (!in.accept(")")) in.skip();
  } else {
    skip_operand(in);
  }
  return {Literal::Kind::kExpression, in.text_since(begin)};
}

Remark parse_comment(Tokens& in) {
  in.accept("=");
  return {as_text(in.take().text)};
}

void parse_column(Tokens& in, const TableName& table, ColumnClause& column, Clauses& clauses) {
  const auto first_index = static_cast<std::ptrdiff_t>(clauses.indexes.size());
  parse_type(in, column, clauses);
  while (accept_type_attribute(in, column) || accept_value_attribute(in, column) ||
         accept_constraint(in, table, column, clauses) || accept_idle_attribute(in)) {
  }
  // SERIAL UNIQUE makes one index, and so does SERIAL PRIMARY KEY on MariaDB.
  const auto own = clauses.indexes.begin() + first_index;
  bool covered = in.mariadb() && std::any_of(own, clauses.indexes.end(), [](const IndexClause& clause) {
                   return clause.index.kind == Index::Kind::kPrimary;
                 });
  const auto repeats = [&](const IndexClause& clause) {
    return clause.index.kind == Index::Kind::kUnique && std::exchange(covered, true);
  };
  clauses.indexes.erase(std::remove_if(own, clauses.indexes.end(), repeats), clauses.indexes.end());
}

}  // namespace cdc::schema
