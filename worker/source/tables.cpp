// Definitions come from SHOW CREATE TABLE, the one place where an account with only SELECT sees foreign keys.
// For an account with grants by column, column_grants.cpp makes up a text of the same form.
#include "worker/source/tables.h"

#include <algorithm>

#include "worker/schema/statement.h"
#include "worker/source/column_grants.h"
#include "worker/source/labels.h"
#include "worker/source/server.h"

namespace cdc::source {
namespace {

// Each may wait a second for a lock.
constexpr int kAttempts = 10;

struct Shown {
  schema::TableName name;  // as the server spells it
  std::string text;
  std::optional<schema::ColumnGrants> grants;
  bool operator==(const Shown&) const = default;
};

// The counter moves with every insert.
std::string without_counter(std::string text) {
  const std::size_t begin = text.find(" AUTO_INCREMENT=", text.find("\n) "));
  if (begin != std::string::npos) text.erase(begin, text.find(' ', begin + 1) - begin);
  return text;
}

std::optional<Shown> read_definition(Connection& connection, const schema::TableName& name) {
  try {
    const std::string text = connection.query("SHOW CREATE TABLE " + schema::quote(name)).at(0).at(1).value_or("");
    if (!text.starts_with("CREATE TABLE") || text.find(" SEQUENCE=1", text.find("\n) ")) != std::string::npos) {
      return std::nullopt;
    }
    return Shown{name, without_counter(text), std::nullopt};
  } catch (const Error& error) {
    if (error.code() != kTableAccessDenied) throw;
    // A view needs a privilege of its own, but is no base table with it either.
    if (std::string_view(error.what()).find("SHOW VIEW") != std::string_view::npos) return std::nullopt;
  }
  std::optional<GrantedDefinition> granted = read_granted_definition(connection, name);
  if (!granted) return std::nullopt;
  return Shown{name, std::move(granted->create_table), std::move(granted->grants)};
}

std::optional<Shown> show_create(Connection& connection, const schema::TableName& name, bool folds_names) {
  try {
    std::optional<Shown> shown = read_definition(connection, name);
    if (shown && folds_names) {
      const Row folded =
          connection.query("SELECT LOWER(" + literal(name.database) + "), LOWER(" + literal(name.table) + ")").at(0);
      shown->name = {folded.at(0).value_or(""), folded.at(1).value_or("")};
    }
    return shown;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kChanged) return std::nullopt;
    throw;
  }
}

TableAt parse(Connection& connection, const Shown& shown, const schema::Dialect& dialect, binlog::Position position) {
  try {
    schema::Table table = schema::parse_create_table(shown.name, shown.text, dialect);
    table.column_grants = shown.grants;
    reveal_labels_and_defaults(connection, table);
    return {std::move(table), std::move(position)};
  } catch (const schema::Error& error) {
    throw Error(Error::Kind::kUnusable, "cannot replicate table " + schema::display(shown.name) + ": " + error.what());
  }
}

// Whether `step` went through; otherwise the result has the error.
template <typename Step>
bool attempt(TableResult& result, Step step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kConnectionLost) throw;
    result.error = error;
    return false;
  }
}

std::vector<std::string> sorted_names(const Rows& rows) {
  std::vector<std::string> names;
  for (const Row& row : rows) names.push_back(row.at(0).value_or(""));
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

bool is_system_database(std::string_view name) {
  return name == "mysql" || name == "information_schema" || name == "performance_schema" || name == "sys";
}

std::vector<std::string> list_databases(Connection& connection) {
  std::vector<std::string> names = sorted_names(connection.query("SHOW DATABASES"));
  std::erase_if(names, is_system_database);
  return names;
}

std::optional<schema::Charset> database_charset(Connection& connection, std::string_view database) {
  const Rows rows = connection.query(
      "SELECT default_character_set_name, default_collation_name FROM information_schema.schemata "
      "WHERE schema_name = " +
      literal(database));
  if (rows.size() != 1) return std::nullopt;
  return schema::Charset{rows[0].at(0).value_or(""), rows[0].at(1).value_or("")};
}

std::vector<std::string> list_tables(Connection& connection, std::string_view database) {
  try {
    // MariaDB's versioned tables are listed so that they fail with their reason.
    return sorted_names(connection.query("SHOW FULL TABLES FROM " + schema::quote(database) +
                                         " WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"));
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kChanged) return {};
    if (error.kind() != Error::Kind::kDenied) throw;
    throw Error(error.kind(), "the MySQL account may not read database " + schema::quote(database),
                "Check the name, or run on MySQL: GRANT SELECT ON " + schema::quote(database) + ".* TO " +
                    account(connection) + ";",
                error.code());
  }
}

// DDL is logged while it holds the lock that SHOW CREATE waits for. So a text that is the same before and after the
// binlog's end was taken holds at that position.
std::vector<TableResult> read_tables(Connection& connection, std::span<const schema::TableName> names) {
  schema::Dialect dialect = describe(connection).dialect;
  const bool folds = dialect.lower_case_table_names;
  std::vector<TableResult> results(names.size());
  std::vector<std::size_t> open(names.size());
  for (std::size_t i = 0; i < open.size(); ++i) open[i] = i;

  for (int round = 0; round < kAttempts && !open.empty(); ++round) {
    std::vector<std::optional<Shown>> before(names.size());
    for (const std::size_t i : open) {
      results[i].error.reset();
      attempt(results[i], [&] { before[i] = show_create(connection, names[i], folds); });
    }
    const binlog::Position position = binlog_end(connection);
    for (const std::size_t i : open) {
      if (results[i].error) continue;
      attempt(results[i], [&] {
        if (before[i] != show_create(connection, names[i], folds)) {
          throw Error(Error::Kind::kBusy, "the definition of table " + schema::display(names[i]) + " keeps changing");
        }
        dialect.database = names[i].database;
        if (before[i]) results[i].found = parse(connection, *before[i], dialect, position);
      });
    }
    std::erase_if(open, [&](std::size_t i) {
      const std::optional<Error>& error = results[i].error;
      return !error || (error->kind() != Error::Kind::kBusy && error->kind() != Error::Kind::kChanged);
    });
  }
  return results;
}

std::optional<TableAt> read_table(Connection& connection, const schema::TableName& name) {
  TableResult result = std::move(read_tables(connection, {&name, 1}).front());
  if (result.error) throw Error(*result.error);
  return std::move(result.found);
}

std::map<std::size_t, std::string> visible_columns(Connection& connection, const schema::TableName& name) {
  std::map<std::size_t, std::string> columns;
  for (const Row& row :
       connection.query("SELECT ordinal_position, column_name FROM information_schema.columns WHERE table_schema = " +
                        literal(name.database) + " AND table_name = " + literal(name.table))) {
    columns[to_number(row.at(0)) - 1] = row.at(1).value_or("");
  }
  return columns;
}

std::uint64_t estimate_rows(Connection& connection, const schema::TableName& name) {
  // MySQL 8 caches information_schema's figure for a day; the optimizer's is current.
  const std::string format = connection.flavor() == schema::Flavor::kMySql ? "FORMAT=TRADITIONAL " : "";
  const Rows plan = connection.query("EXPLAIN " + format + "SELECT 1 FROM " + schema::quote(name));
  const std::optional<std::string>& rows = plan.at(0).at(connection.flavor() == schema::Flavor::kMySql ? 9 : 8);
  return rows ? to_number(rows) : 0;
}

}  // namespace cdc::source
