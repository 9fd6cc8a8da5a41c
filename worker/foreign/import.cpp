// A table's local name depends on the whole database and not on LIMIT TO, so two imports never disagree about it.
#include "worker/foreign/import.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "worker/catalog/foreign_server.h"
#include "worker/foreign/imported_columns.h"
#include "worker/foreign/options.h"
#include "worker/foreign/session.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/schema/text.h"
#include "worker/setup/names.h"
#include "worker/source/server.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <foreign/fdwapi.h>
#include <foreign/foreign.h>
}

namespace cdc::foreign {
namespace {

using LocalNames = std::map<std::string, std::string>;  // by the name in MySQL

// PostgreSQL has folded the name unless it was quoted, so another case will do where only one database has it.
std::string find_database(source::Connection& connection, const std::string& name) {
  std::vector<std::string> alike;
  for (const source::Row& row : connection.query("SHOW DATABASES")) {
    const std::string each = row.at(0).value_or("");
    if (each == name) return each;
    if (values::natural_name(each, true) == values::natural_name(name, true)) alike.push_back(each);
  }
  if (alike.size() == 1) return alike.front();
  throw pg::Error(ERRCODE_FDW_SCHEMA_NOT_FOUND, "MySQL shows no database " + schema::quote(name),
                  alike.empty() ? "It does not exist, or the account has no privilege on it."
                                : "Several databases have that name in another letter case.",
                  "Write the name as MySQL spells it, in double quotes, or run on MySQL: GRANT SELECT ON " +
                      schema::quote(name) + ".* TO " + source::account(connection) + ";");
}

// Where cutting or folding makes two names one, the table that has exactly that name keeps it, as among targets.
LocalNames name_tables(source::Connection& connection, const std::string& database, bool lowercase) {
  LocalNames names;
  for (const source::Row& row : connection.query("SHOW FULL TABLES FROM " + schema::quote(database))) {
    const std::string name = row.at(0).value_or("");
    if (row.at(1) != "SEQUENCE") names[name] = values::natural_name(name, lowercase);
  }
  std::set<std::string> taken;
  for (const auto& [remote, local] : names) {
    if (remote == local) taken.insert(local);
  }
  for (auto& [remote, local] : names) {
    const setup::RelationName natural{"", local};
    for (int n = 2; remote != local && !taken.insert(local).second; ++n) local = setup::numbered(natural, "", n).name;
  }
  return names;
}

// The tables that LIMIT TO or EXCEPT lists, each by its name in MySQL or by the one that it gets here.
std::set<std::string> listed_tables(const ImportForeignSchemaStmt& statement, const LocalNames& names) {
  std::set<std::string> listed;
  for (int i = 0; i < list_length(statement.table_list); ++i) {
    const std::string name = list_nth_node(RangeVar, statement.table_list, i)->relname;
    auto found = names.find(name);
    if (found == names.end()) found = std::ranges::find(names, name, &LocalNames::value_type::second);
    if (found == names.end()) {
      found = std::ranges::find_if(names, [&](const auto& each) { return schema::same_name(each.first, name); });
    }
    if (found != names.end()) {
      listed.insert(found->first);
    } else {
      pg::warning("MySQL shows no table " + schema::quote({statement.remote_schema, name}),
                  "Check the name, and that the account has a privilege on the table.");
    }
  }
  return listed;
}

std::string create_statement(const std::string& server, const RemoteTable& table, const std::string& name,
                             const ImportOptions& options) {
  const ImportedColumns imported = imported_columns(server, table, options);
  std::string columns;
  for (const ImportedColumns::Column& column : imported.columns) {
    columns += (columns.empty() ? "" : ", ") + pg::quote_name(column.name) + " " + values::type_sql(column.type);
    if (column.name != column.remote) columns += " OPTIONS (column_name " + pg::quote_text(column.remote) + ")";
  }
  return "CREATE FOREIGN TABLE " + pg::quote_name(name) + " (" + columns + ") SERVER " + pg::quote_name(server) +
         " OPTIONS (database " + pg::quote_text(table.name.database) + ", \"table\" " +
         pg::quote_text(table.name.table) +
         (imported.time_zone.empty() ? "" : ", time_zone " + pg::quote_text(imported.time_zone)) + ")";
}

std::vector<std::string> create_statements(const ImportForeignSchemaStmt& statement, Oid server) {
  const ImportOptions options = import_options(catalog::read_options(statement.options));
  std::unique_ptr<Session> session = Session::take(server, pg::current_role());
  const std::string database = find_database(session->connection(), statement.remote_schema);
  const LocalNames names = name_tables(session->connection(), database, options.lowercase.value_or(true));
  const std::set<std::string> listed = listed_tables(statement, names);
  const bool only_listed = statement.list_type == FDW_IMPORT_SCHEMA_LIMIT_TO;

  std::vector<std::string> statements;
  for (const auto& [remote, local] : names) {
    if (listed.contains(remote) != only_listed) continue;
    const schema::TableName name{database, remote};
    // One broken view must not keep the others out, unless it was asked for by name.
    const auto skip = [&](const std::exception& error) {
      pg::warning("skipping " + schema::display(name) + ": " + error.what());
    };
    try {
      statements.push_back(
          create_statement(statement.server_name, read_remote_table(session->connection(), name), local, options));
    } catch (const source::Error& error) {
      if (only_listed || error.retryable()) throw;
      skip(error);
    } catch (const schema::Error& error) {
      if (only_listed) throw;
      skip(error);
    }
  }
  Session::give_back(std::move(session));
  return statements;
}

List* import_schema(ImportForeignSchemaStmt* statement, Oid server) {
  List* list = pg::entry([&] {
    List* statements = NIL;
    for (const std::string& sql : create_statements(*statement, server)) {
      statements = pg::call([&] { return lappend(statements, pstrdup(sql.c_str())); });
    }
    return statements;
  });
  // PostgreSQL would filter the result once more, by the local names alone. A cached statement has been copied for us.
  statement->list_type = FDW_IMPORT_SCHEMA_ALL;
  return list;
}

}  // namespace

void set_import_callback(FdwRoutine& routine) { routine.ImportForeignSchema = import_schema; }

}  // namespace cdc::foreign
