// The text of a row statement is logged with neither the session's default database nor its sql_mode. Both are inferred
// here, and if that is ambiguous the text is not stored.
#include "worker/replay/left_out.h"

#include <algorithm>
#include <optional>

#include "worker/schema/dml.h"

namespace cdc::replay {
namespace {

using schema::TableName;

// Infers the session's default database from the table maps that match the statement's unqualified table names.
std::optional<std::string> default_database(const schema::DmlNames& names, const decode::RowStatement& statement) {
  std::optional<std::string> database;
  for (const decode::RowStatement::OpenedTable& opened : statement.tables) {
    const bool is_unqualified = std::ranges::count(names.tables, TableName{"", opened.name.table}) != 0;
    if (!is_unqualified || std::ranges::count(names.tables, opened.name) != 0) continue;
    if (database && *database != opened.name.database) return std::nullopt;
    database = opened.name.database;
  }
  return database;
}

bool names_only_mapped(const schema::DmlNames& names, const decode::RowStatement& statement,
                       dispatch::TableRegistry& registry) {
  const auto is_in_full = [&](const TableName& name) { return is_mapped_in_full(registry, name); };
  // A stored function may write its arguments to any table that the statement has a table map for.
  if (names.may_call_stored_function &&
      !std::ranges::all_of(statement.tables, is_in_full, &decode::RowStatement::OpenedTable::name)) {
    return false;
  }
  const std::string database = default_database(names, statement).value_or("");
  return !names.tables.empty() && std::ranges::all_of(names.tables, [&](const TableName& name) {
    return is_in_full({name.database.empty() ? database : name.database, name.table});
  });
}

}  // namespace

bool is_mapped_in_full(dispatch::TableRegistry& registry, const TableName& name) {
  const dispatch::Table* table = registry.find(name);
  const auto is_target = [](const dispatch::ActiveMapping* active) { return !active->mapping.is_internal(); };
  const auto has_query = [](const dispatch::ActiveMapping* active) { return !active->mapping.query.empty(); };
  return table != nullptr && table->excluded.empty() && !schema::has_denied_columns(table->definition()) &&
         std::ranges::any_of(table->mappings, is_target) && std::ranges::none_of(table->mappings, has_query);
}

bool may_store_text(const decode::RowStatement& statement, dispatch::TableRegistry& registry,
                    const schema::Dialect& server) {
  if (statement.sql.empty()) return false;
  schema::Dialect dialect = server;
  dialect.database.clear();
  // NO_BACKSLASH_ESCAPES decides where a quoted string ends, and ANSI_QUOTES whether it is a name. Every mode under
  // which the text parses must give only mapped tables.
  std::uint64_t modes = 0;
  if (statement.sql.find('\\') != std::string::npos) modes |= schema::kNoBackslashEscapes;
  if (statement.sql.find('"') != std::string::npos) modes |= schema::kAnsiQuotes;
  bool is_readable = false;
  for (const std::uint64_t mode : {std::uint64_t{0}, schema::kAnsiQuotes, schema::kNoBackslashEscapes}) {
    if ((mode & ~modes) != 0) continue;
    dialect.sql_mode = mode == schema::kNoBackslashEscapes ? mode | schema::kAnsiQuotes : mode;
    const std::optional<schema::DmlNames> names = schema::names_in_dml(statement.sql, dialect);
    if (names && !names_only_mapped(*names, statement, registry)) return false;
    is_readable = is_readable || names.has_value();
  }
  return is_readable;
}

}  // namespace cdc::replay
