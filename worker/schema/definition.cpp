// Whole definitions as text: what SHOW CREATE TABLE prints, and the form in which the catalog keeps one.
// The stored form spells everything out, and is read back with no rule of any server applied to it. In it, a
// default or an index's part in parentheses holds the text of an expression.
#include <algorithm>
#include <array>
#include <cassert>

#include "worker/schema/alter.h"
#include "worker/schema/charsets.h"
#include "worker/schema/grammar.h"
#include "worker/schema/text.h"

namespace cdc::schema {
namespace {

std::string literal(std::string_view text) {
  if (!is_text(text)) return "X'" + hex(text) + "'";
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return quoted + "'";
}

template <typename Items, typename Show>
std::string list(const Items& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + show(item);
  return '(' + text + ')';
}

std::string name_list(const std::vector<std::string>& names) {
  return list(names, [](const std::string& name) { return quote(name); });
}

std::string charset_text(const std::string& charset, const std::string& collation) {
  return (charset.empty() ? "" : " CHARSET " + literal(charset)) +
         (collation.empty() ? "" : " COLLATE " + literal(collation));
}

std::string comment_text(const Remark& comment) {
  return comment.text.empty() ? "" : " COMMENT " + literal(comment.text);
}

std::string expression_text(const Remark& expression) {
  return '(' + (expression.text.empty() ? "" : literal(expression.text)) + ')';
}

// The inverse of expression_text.
Remark stored_expression(const Remark& stored) {
  const Dialect dialect;
  Tokens in(stored.text, dialect);
  return {in.peek(1).kind == Token::Kind::kString ? in.peek(1).text : ""};
}

std::string column_text(const Column& column) {
  std::string text = quote(column.name) + ' ' + type_text(column);
  if (!column.labels.empty()) text += list(column.labels, literal);
  text += charset_text(column.charset, column.collation);
  if (column.compressed) text += " COMPRESSED";
  if (column.generated != Generated::kNo) text += column.generated == Generated::kStored ? " AS () STORED" : " AS ()";
  if (column.auto_increment) text += " AUTO_INCREMENT";
  text += column.nullable ? " NULL" : " NOT NULL";
  const Default& value = column.default_value;
  if (value.kind == Default::Kind::kNull) text += " DEFAULT NULL";
  if (value.kind == Default::Kind::kConstant) text += " DEFAULT " + literal(value.text);
  if (value.kind == Default::Kind::kExpression) text += " DEFAULT (" + literal(value.text) + ')';
  if (column.invisible) text += " INVISIBLE";
  text += comment_text(column.comment);
  return column.is_json ? text + " CHECK (json_valid(" + quote(column.name) + "))" : text;
}

std::string index_text(const Index& index) {
  constexpr std::array kKinds = {"PRIMARY KEY ", "UNIQUE KEY ", "KEY ", "FULLTEXT KEY ", "SPATIAL KEY "};
  const std::string parts = list(index.parts, [](const IndexPart& part) {
    return (part.column.empty() ? expression_text(part.expression) : quote(part.column)) +
           (part.prefix == 0 ? "" : '(' + std::to_string(part.prefix) + ')') + (part.descending ? " DESC" : "");
  });
  return kKinds.at(static_cast<std::size_t>(index.kind)) + (index.name.empty() ? "" : quote(index.name) + ' ') + parts +
         (index.hashed ? " USING HASH" : "");
}

std::string foreign_key_text(const ForeignKey& key) {
  constexpr std::array kActions = {"RESTRICT", "CASCADE", "SET NULL"};
  return "CONSTRAINT " + (key.name.empty() ? "" : quote(key.name) + ' ') + "FOREIGN KEY " + name_list(key.columns) +
         " REFERENCES " + quote(key.parent) + ' ' + name_list(key.parent_columns) + " ON DELETE " +
         kActions.at(static_cast<std::size_t>(key.on_delete)) + " ON UPDATE " +
         kActions.at(static_cast<std::size_t>(key.on_update)) + (key.unreliable ? " UNRELIABLE" : "");
}

// Comes before CREATE TABLE in the stored form.
std::string grants_text(const ColumnGrants& grants) {
  return "GRANTED TO " + quote(grants.account) + " COLUMNS " +
         list(grants.positions, [](std::size_t position) { return std::to_string(position); }) +
         (grants.has_denied_columns ? " OUT OF " + std::to_string(grants.logged_columns) : "") +
         (grants.hides_foreign_keys ? " WITHOUT FOREIGN KEYS" : "") + (grants.may_inherit_null ? " NULLABLE" : "") +
         '\n';
}

// The inverse of grants_text. Removes what it has read from `definition`.
std::optional<ColumnGrants> take_grants(std::string_view& definition) {
  const Dialect dialect;
  Tokens in(definition, dialect);
  if (!in.accept("GRANTED TO")) return std::nullopt;
  ColumnGrants grants;
  grants.account = in.name();
  in.expect("COLUMNS (");
  for (; !in.accept(")"); in.accept(",")) grants.positions.push_back(in.number());
  grants.has_denied_columns = in.accept("OUT OF");
  if (grants.has_denied_columns) grants.logged_columns = in.number();
  grants.hides_foreign_keys = in.accept("WITHOUT FOREIGN KEYS");
  grants.may_inherit_null = in.accept("NULLABLE");
  definition.remove_prefix(in.peek().begin);
  return grants;
}

// The indexes that foreign keys need are all listed already.
Clauses listed_clauses(const TableName& name, std::string_view text, Dialect dialect) {
  dialect.database = name.database;
  Tokens in(text, dialect);
  if (!in.accept("CREATE TABLE")) throw Error("it is not a base table");
  Clauses clauses = parse_create(in).clauses;
  std::erase_if(clauses.indexes, [](const IndexClause& clause) { return clause.for_foreign_key; });
  return clauses;
}

Default stored_default(const std::optional<Literal>& value) {
  if (!value) return {};
  if (value->kind == Literal::Kind::kNull) return {Default::Kind::kNull, ""};
  return {value->parenthesized ? Default::Kind::kExpression : Default::Kind::kConstant, value->text};
}

}  // namespace

std::string render(const Table& table) {
  assert(!table.column_grants || table.column_grants->positions.size() == table.columns.size());
  std::string body;
  const auto add = [&](const std::string& line) { body += (body.empty() ? "\n  " : ",\n  ") + line; };
  for (const Column& column : table.columns) add(column_text(column));
  for (const Index& index : table.indexes) add(index_text(index));
  for (const ForeignKey& key : table.foreign_keys) add(foreign_key_text(key));
  return (table.column_grants ? grants_text(*table.column_grants) : "") + "CREATE TABLE " + quote(table.name.table) +
         " (" + body + "\n)" + (table.engine.empty() ? "" : " ENGINE " + literal(table.engine)) +
         charset_text(table.charset, table.collation) + comment_text(table.comment);
}

Table restore(const TableName& name, std::string_view definition) {
  std::optional<ColumnGrants> grants = take_grants(definition);
  Clauses clauses = listed_clauses(name, definition, {});
  Table table{name, {}, {}, {}, clauses.charset.name, clauses.charset.collation, clauses.engine, std::move(grants)};
  for (ColumnClause& clause : clauses.columns) {
    clause.column.default_value = stored_default(clause.default_value);
    table.columns.push_back(std::move(clause.column));
  }
  table.comment = clauses.comment.value_or(Remark{});
  for (IndexClause& clause : clauses.indexes) {
    for (IndexPart& part : clause.index.parts) {
      if (part.column.empty()) part.expression = stored_expression(part.expression);
    }
    table.indexes.push_back(std::move(clause.index));
  }
  for (ForeignKeyClause& clause : clauses.foreign_keys) table.foreign_keys.push_back(std::move(clause.key));
  return table;
}

Table parse_create_table(const TableName& name, std::string_view show_create_text, const Dialect& dialect) {
  SessionSettings session;
  session.dialect = dialect;
  // The server prints backslash escapes, and all of a TIMESTAMP's attributes, whatever the session's settings.
  session.dialect.sql_mode = (dialect.sql_mode & kAnsiQuotes) | kStrictModes;
  session.dialect.explicit_defaults_for_timestamp = true;
  try {
    Table table = define_table(name, listed_clauses(name, show_create_text, session.dialect), session);
    for (Column& column : table.columns) {
      // It also prints a question mark for a character of four bytes, and for some bytes of a binary string.
      const bool lossy = column.charset.empty() || bytes_per_character(column.charset) == 4;
      if (lossy && column.default_value.text.find('?') != std::string::npos) {
        column.default_value.kind = Default::Kind::kExpression;
      }
    }
    return table;
  } catch (const Error& error) {
    throw Error("cannot use the definition of " + display(name) + ": " + error.what());
  }
}

}  // namespace cdc::schema
