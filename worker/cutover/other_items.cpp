// The objects of the mapped databases that have no target or are written in MySQL's own SQL, and so are only listed.
// information_schema leaves out what the account has no privilege for, so an item also stands for each kind that may be
// hidden.
#include <algorithm>
#include <set>

#include "worker/cutover/plan.h"
#include "worker/source/server.h"

namespace cdc::cutover {
namespace {

struct Privileges {
  std::set<std::string> global;
  std::set<std::string> in_database;  // with the global ones
};

// Those that come through a role are not listed, so an account may see more than this says.
Privileges read_privileges(source::Connection& connection, const std::string& database) {
  const std::string own =
      " WHERE grantee = CONCAT('''', LEFT(CURRENT_USER(), CHAR_LENGTH(CURRENT_USER()) - CHAR_LENGTH(SUBSTRING_INDEX("
      "CURRENT_USER(), '@', -1)) - 1), '''@''', SUBSTRING_INDEX(CURRENT_USER(), '@', -1), '''')";
  Privileges privileges;
  for (const source::Row& row :
       connection.query("SELECT privilege_type FROM information_schema.user_privileges" + own)) {
    privileges.global.insert(row.at(0).value_or(""));
  }
  privileges.in_database = privileges.global;
  for (const source::Row& row : connection.query("SELECT privilege_type FROM information_schema.schema_privileges" +
                                                 own + " AND " + source::literal(database) + " LIKE table_schema")) {
    privileges.in_database.insert(row.at(0).value_or(""));
  }
  return privileges;
}

void add_unmapped_tables(Plan& plan, const std::string& database, const std::set<schema::TableName>& mapped) {
  for (const source::Row& row : plan.connection.query(
           "SELECT table_name FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
           " AND table_schema = " +
           source::literal(database) + " ORDER BY 1")) {
    const schema::TableName name{database, row.at(0).value_or("")};
    if (mapped.contains(name)) continue;
    plan.add_manual(
        nullptr, Kind::kTable, name.table,
        "The table " + schema::display(name) +
            " has no target, so its rows stay behind. To move them too, map it with mysql_cdc.add_table().");
  }
}

void add_database_items(Plan& plan, const std::string& database) {
  const Privileges privileges = read_privileges(plan.connection, database);
  const bool is_mariadb = plan.server.dialect.flavor == schema::Flavor::kMariaDb;
  // Each query gives a name, a description, and the table that the object belongs to.
  const auto list = [&](Kind kind, const std::string& sql) {
    for (const source::Row& row : plan.connection.query(sql + " = " + source::literal(database) + " ORDER BY 1")) {
      const schema::TableName owner{database, row.at(2).value_or("")};
      const auto table = std::ranges::find(plan.tables, owner, [](const Table& one) { return one.mapping.table; });
      const std::string name = row.at(0).value_or("");
      plan.add_manual(table == plan.tables.end() ? nullptr : &*table, kind, name,
                      "The " + row.at(1).value_or("") + " " + schema::display({database, name}) +
                          " is not translated. Write it anew for PostgreSQL.");
    }
  };
  const auto hide_unless = [&](bool sees_all, Kind kind, const std::string& grant) {
    if (sees_all) return;
    const std::string plural = std::string(to_string(kind)) + "s";
    plan.add_manual(nullptr, kind, database + "_hidden_" + plural,
                    "Database " + schema::quote(database) + " may have " + plural +
                        " that are hidden from the account. To have them listed, run on MySQL: GRANT " + grant +
                        " TO " + source::account(plan.connection) + ";");
  };
  const std::string on_database = " ON " + schema::quote(database) + ".*";

  list(Kind::kView,
       "SELECT table_name, 'view', NULL FROM information_schema.tables WHERE table_type = 'VIEW' AND table_schema");
  hide_unless(privileges.in_database.contains("SELECT"), Kind::kTable, "SELECT" + on_database);
  hide_unless(privileges.in_database.contains("SELECT"), Kind::kView, "SELECT" + on_database);
  list(Kind::kIdentity,
       "SELECT table_name, 'sequence', NULL FROM information_schema.tables WHERE table_type = 'SEQUENCE' AND "
       "table_schema");

  list(Kind::kTrigger,
       "SELECT trigger_name, CONCAT(action_timing, ' ', event_manipulation, ' trigger'), event_object_table"
       " FROM information_schema.triggers WHERE trigger_schema");
  hide_unless(privileges.in_database.contains("TRIGGER"), Kind::kTrigger, "TRIGGER" + on_database);

  list(Kind::kRoutine,
       "SELECT routine_name, LOWER(routine_type), NULL FROM information_schema.routines WHERE routine_schema");
  hide_unless(privileges.global.contains("SELECT") || privileges.global.contains("SHOW_ROUTINE") ||
                  privileges.in_database.contains("EXECUTE"),
              Kind::kRoutine, "EXECUTE" + on_database);

  // Before MySQL 8 and on MariaDB, events are rows of an ordinary table.
  const bool reads_events = privileges.global.contains("SELECT") && (is_mariadb || plan.server.dialect.version < 80000);
  list(Kind::kEvent, reads_events
                         ? "SELECT name, 'event', NULL FROM mysql.event WHERE db"
                         : "SELECT event_name, 'event', NULL FROM information_schema.events WHERE event_schema");
  hide_unless(reads_events || privileges.in_database.contains("EVENT"), Kind::kEvent, "EVENT" + on_database);
}

}  // namespace

void add_other_items(Plan& plan) {
  std::set<std::string> databases;
  std::set<schema::TableName> mapped;
  for (const catalog::Mapping& mapping : catalog::source_mappings(plan.source.id)) {
    if (mapping.is_internal() || mapping.dropped) continue;
    databases.insert(mapping.table.database);
    if (mapping.target != 0) mapped.insert(mapping.table);
  }
  for (const std::string& database : databases) {
    add_unmapped_tables(plan, database, mapped);
    add_database_items(plan, database);
  }
}

}  // namespace cdc::cutover
