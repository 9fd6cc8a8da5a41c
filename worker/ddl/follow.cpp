// One handler for each kind of statement. What the server did is derived from the statement where that is certain;
// otherwise the definition is read from the source, and the table resyncs.
#include "worker/ddl/follow.h"

#include <algorithm>
#include <cassert>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/ancestors.h"
#include "worker/catalog/ddl_state.h"
#include "worker/catalog/former_names.h"
#include "worker/catalog/rules.h"
#include "worker/ddl/alter_target.h"
#include "worker/ddl/guesses.h"
#include "worker/ddl/rename.h"
#include "worker/ddl/reused_name.h"
#include "worker/ddl/session_settings.h"
#include "worker/ddl/tables.h"
#include "worker/pg/role.h"
#include "worker/pg/transaction.h"
#include "worker/schema/text.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/tracking.h"

namespace cdc::ddl {
namespace {

using catalog::Mapping;
using schema::TableName;
using TableNames = std::vector<TableName>;

TableNames tables_in(const Context& context, const std::string& database) {
  std::set<TableName> names;
  for (const TableName& name : catalog::tracked_names(context.source.id)) names.insert(name);
  for (const Mapping& mapping : catalog::source_mappings(context.source.id)) names.insert(mapping.table);
  std::erase_if(names, [&](const TableName& name) { return name.database != database; });
  return {names.begin(), names.end()};
}

// The tables that a statement may change.
struct Subjects {
  const Context& context;

  TableNames operator()(const schema::CreateTable& create) const { return {create.name}; }
  TableNames operator()(const schema::TruncateTable& truncate) const { return {truncate.name}; }
  TableNames operator()(const schema::Unreadable& unreadable) const { return unreadable.tables; }
  TableNames operator()(const schema::DropDatabase& drop) const { return tables_in(context, drop.name); }
  TableNames operator()(const schema::DropTables& drop) const {
    TableNames names = drop.names;
    // An online schema change may rename t to _t_old and never put a new t in its place. Dropping _t_old then drops t.
    for (const TableName& name : drop.names) {
      const auto original = put_aside_from(name);
      if (original && look_up(context, *original).dropped) names.push_back(*original);
    }
    return names;
  }
  TableNames operator()(const schema::CreateDatabase& create) const {
    return create.or_replace ? tables_in(context, create.name) : TableNames{};
  }
  TableNames operator()(const schema::AlterDatabase& alter) const {
    return alter.charset == schema::Charset{} ? TableNames{} : tables_in(context, alter.name);
  }
  TableNames operator()(const schema::AlterTable& alter) const {
    TableNames names{alter.name};
    if (alter.new_name) names.push_back(*alter.new_name);
    if (alter.other) names.push_back(*alter.other);
    return names;
  }
  TableNames operator()(const schema::RenameTables& rename) const {
    std::set<TableName> names;
    for (const auto& step : rename.steps) names.insert({step.from, step.to});
    return {names.begin(), names.end()};
  }
  TableNames operator()(const auto& /*other*/) const { return {}; }
};

// Those of them that are mapped or tracked, or would be, and whose stored definition does not include the statement
// yet.
std::vector<Known> affected(const Context& context, const schema::Statement& statement) {
  std::vector<Known> tables;
  for (const TableName& name : std::visit(Subjects{context}, statement)) {
    // A statement that was not understood can put any bytes here, which PostgreSQL would refuse.
    if (!schema::is_text(name.database) || !schema::is_text(name.table)) continue;
    Known known = look_up(context, name);
    if (!known.ahead && is_wanted(context, known)) tables.push_back(std::move(known));
  }
  return tables;
}

TableNames names_of(const std::vector<Known>& tables) {
  TableNames names;
  for (const Known& known : tables) names.push_back(known.name);
  return names;
}

// CREATE TABLE IF NOT EXISTS is logged even if the table exists and it does nothing.
bool is_idle_create(const schema::Statement& statement, const Known& known) {
  const auto* create = std::get_if<schema::CreateTable>(&statement);
  return create != nullptr && create->if_not_exists && !known.dropped && (known.tracked || !known.mappings.empty());
}

void rename_parent_columns(const Context& context, const DefinitionChange& change) {
  for (catalog::Tracked& child : catalog::tracked_children(context.source.id, change.after.name)) {
    if (child.table.name == change.after.name || look_up(context, child.table.name).ahead) continue;
    for (schema::ForeignKey& key : child.table.foreign_keys) {
      if (key.parent != change.after.name) continue;
      for (std::string& column : key.parent_columns) {
        const auto before = schema::find_column(change.before, column);
        const auto found = std::ranges::find(change.origins, before);
        if (before && found != change.origins.end()) column = change.after.columns[found - change.origins.begin()].name;
      }
    }
    catalog::store_tracked(context.source.id, child);
  }
}

struct Handlers {
  const Context& context;
  const std::vector<Known>& tables;

  void operator()(const schema::CreateTable& create) const {
    assert(tables.size() == 1);
    const Known& known = tables.front();
    // Just before the position, since the rows of CREATE TABLE ... SELECT follow in the same transaction.
    const binlog::Position from{context.position.file, context.position.offset - 1};
    std::optional<schema::Table> table;
    std::string uncertainty = "it was created with rows or columns that the statement does not list";
    // With IF NOT EXISTS, it may have been there before without ever being seen.
    if ((create.if_not_exists && !known.dropped) || predates_rules(context, known)) {
      uncertainty = "it may have existed before";
    } else if (create.like) {
      const Known model = look_up(context, *create.like);
      if (model.is_current() && !model.tracked->table.column_grants)
        table = schema::create_like(create.name, model.tracked->table);
    } else {
      try {
        table = checked_create(context, create, session_settings_of(context, create.name.database, from));
      } catch (const schema::Error& error) {
        uncertainty = error.what();
      }
    }
    if (!table) return read(context, {create.name}, "the table was created anew, and " + uncertainty, IfGone::kAwait);
    define(context, known, {*table, from, context.server}, "the table was created anew", setup::Rows::kStartsEmpty);
    if (!create.clauses.foreign_keys.empty()) check_foreign_keys(context, create.name);
  }

  void operator()(const schema::AlterTable& alter) const {
    const Known known = look_up(context, alter.name);
    std::string uncertainty;
    if (known.is_current()) {
      try {
        change_table(known, checked_alter(context, known.tracked->table, alter,
                                          session_settings_of(context, alter.name.database, known.tracked->read_at)));
      } catch (const schema::Error& error) {
        uncertainty = std::string("the outcome of an ALTER TABLE is not certain: ") + error.what();
      }
    }
    if (alter.new_name) rename_tables(context, std::array{schema::RenameTables::Step{alter.name, *alter.new_name}});
    // A table that no rule could map may have become one that it can.
    if (!known.tracked && !known.mappings.empty()) uncertainty = "the table was altered";
    if (!uncertainty.empty()) read(context, {alter.new_name.value_or(alter.name)}, uncertainty, IfGone::kAwait);
    check_foreign_keys_after(context, alter);
    if (alter.other && std::ranges::count(tables, *alter.other, &Known::name) != 0) {
      read(context, {*alter.other}, "it traded rows with a partition of " + schema::display(alter.name), IfGone::kDrop);
    }
  }

  void change_table(const Known& known, const schema::Altered& altered) const {
    const DefinitionChange change{known.tracked->table, altered.table, altered.origins, altered.rewrite};
    catalog::store_tracked(context.source.id, {altered.table, known.tracked->read_at, known.tracked->read_server});
    rename_parent_columns(context, change);
    for (const Mapping& mapping : known.mappings) {
      if (!mapping.dropped) alter_target(context, mapping, change);
    }
    if (change.before.foreign_keys != change.after.foreign_keys) {
      setup::track_ancestors_or_fail(context.source, context.connection(), change.after);
      setup::forget_unused_parents(context.source.id, change.before);
    }
  }

  void operator()(const schema::TruncateTable& /*truncate*/) const {
    const Known& known = tables.front();
    if (!known.tracked) return;
    for (const Mapping& mapping : known.mappings) {
      if (!mapping.is_active()) continue;
      context.empty_target(mapping, known.tracked->table);
      if (catalog::has_stored_keys(mapping.id)) {
        catalog::request_sync(mapping, "the table was truncated while its rows were being read",
                              catalog::Urgency::kRestart);
      }
    }
  }

  void operator()(const schema::RenameTables& rename) const { rename_tables(context, rename.steps); }
  void operator()(const schema::DropTables& /*drop*/) const { drop_all(); }
  void operator()(const schema::DropDatabase& /*drop*/) const { drop_all(); }
  void operator()(const schema::CreateDatabase& /*replace*/) const { drop_all(); }

  void drop_all() const {
    for (const Known& known : tables) drop(context, known);
  }

  void operator()(const schema::AlterDatabase& alter) const {
    const auto since =
        catalog::take_charset_read_after(context.source.id, alter.name, context.server, context.position);
    if (!since) return;
    std::vector<Known> younger = tables;
    std::erase_if(younger, [&](const Known& known) { return known.tracked && known.tracked->read_at < *since; });
    read(context, names_of(younger), "the database's character set changed after tables were created in it",
         IfGone::kAwait);
  }

  void operator()(const schema::Unreadable& unreadable) const {
    read(context, names_of(tables), "a statement could not be read: " + unreadable.reason, IfGone::kDrop);
  }

  void operator()(const auto& /*other*/) const {}
};

std::string for_log(const std::string& sql) {
  constexpr std::size_t kLongest = 2000;
  return schema::as_text(sql.substr(0, kLongest)) + (sql.size() > kLongest ? " ..." : "");
}

}  // namespace

bool concerns(const Context& context, const schema::Statement& statement) {
  const pg::AsRole role(catalog::extension_owner());
  return std::ranges::any_of(affected(context, statement),
                             [&](const Known& known) { return !is_idle_create(statement, known); });
}

bool needs_consent(const Context& context, const schema::Statement& statement) {
  if (std::holds_alternative<schema::TruncateTable>(statement) ||
      std::holds_alternative<schema::AlterDatabase>(statement))
    return false;
  const auto* alter = std::get_if<schema::AlterTable>(&statement);
  if (alter != nullptr && !alter->new_name && alter->clauses.empty()) return false;
  const pg::AsRole role(catalog::extension_owner());
  return std::ranges::any_of(affected(context, statement), [&](const Known& known) {
    if (is_former_name(context, known.name)) return !std::holds_alternative<schema::DropTables>(statement);
    return !is_idle_create(statement, known) && std::ranges::any_of(known.mappings, [](const Mapping& mapping) {
      return !mapping.is_internal() && mapping.target != 0;
    });
  });
}

TableNames follow(const Context& context, const schema::Statement& statement, const std::string& sql) {
  assert(pg::in_transaction());
  const pg::AsRole role(catalog::extension_owner());
  std::vector<Known> tables = affected(context, statement);
  std::erase_if(tables, [&](const Known& known) { return is_idle_create(statement, known); });
  if (tables.empty()) return {};
  // The text of a statement that was not understood may hold a password.
  if (!std::holds_alternative<schema::Unreadable>(statement) &&
      !std::holds_alternative<schema::AlterDatabase>(statement)) {
    for (const Known& known : tables) log_change(known, for_log(sql));
  }
  // A DROP is never doubtful: servers flag every one as thread-specific, and log only the tables that they did drop.
  const bool drops =
      std::holds_alternative<schema::DropTables>(statement) || std::holds_alternative<schema::DropDatabase>(statement);
  if (context.doubtful && !drops) {
    read(context, names_of(tables), "a statement failed part way, or may have meant a temporary table", IfGone::kDrop);
  } else {
    std::visit(Handlers{context, tables}, statement);
  }
  return names_of(tables);
}

void reread(const Context& context, const std::vector<TableName>& names, const std::string& reason) {
  assert(pg::in_transaction());
  const pg::AsRole role(catalog::extension_owner());
  if (!names.empty()) return read(context, names, reason, IfGone::kDrop);
  std::set<TableName> all;
  for (const TableName& name : catalog::tracked_names(context.source.id)) all.insert(name);
  for (const TableName& name : catalog::former_names(context.source.id)) all.insert(name);
  for (const catalog::Rule& rule : catalog::source_rules(context.source.id)) {
    for (const TableName& name : setup::covered_tables(context.connection(), rule)) all.insert(name);
  }
  read(context, {all.begin(), all.end()}, reason, IfGone::kDrop);
}

}  // namespace cdc::ddl
