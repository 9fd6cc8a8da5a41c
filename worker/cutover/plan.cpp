// Collects a plan's items and gives them unique names. The files *_items.cpp make the items.
#include "worker/cutover/plan.h"

#include <algorithm>
#include <array>
#include <map>

#include "worker/cutover/marks.h"
#include "worker/cutover/results.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/setup/names.h"
#include "worker/upkeep/index_statement.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

namespace cdc::cutover {
namespace {

translate::Context context_of(const Server& server, const Table& table, const std::string& prefix) {
  const auto has_mode = [&](const char* mode) { return server.sql_mode.find(mode) != std::string::npos; };
  return {.table = &table.source,
          .dialect = server.dialect,
          .column = [&table, prefix](const schema::Column& column) -> std::optional<translate::TargetColumn> {
            const auto found = table.columns.find(column.name);
            if (found == table.columns.end()) return std::nullopt;
            translate::TargetColumn stored = found->second.stored;
            stored.sql.insert(0, prefix);
            return stored;
          },
          .time_zone = table.mapping.settings.time_zone,
          .strict = has_mode("STRICT_") && has_mode("ERROR_FOR_DIVISION_BY_ZERO")};
}

std::string as_typed(std::string_view name) {
  const std::size_t begin = name.find_first_not_of(" \t\r\n");
  if (begin == std::string_view::npos) return "";
  return schema::fold_case(name.substr(begin, name.find_last_not_of(" \t\r\n") - begin + 1));
}

bool is_called(const Item& item, const std::string& typed) {
  const std::string name = as_typed(item.name);
  if (typed == name || item.table == nullptr) return typed == name;
  return typed == as_typed(item.table->name) + "." + name || typed == as_typed(item.table->relation.name) + "." + name;
}

}  // namespace

std::string_view to_string(Kind kind) {
  constexpr std::array kNames{"identity",  "default", "not_null", "unique",  "foreign_key", "check", "generated",
                              "on_update", "index",   "view",     "trigger", "routine",     "event", "table"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view to_string(Status status) {
  constexpr std::array kNames{"todo", "done", "blocked", "manual"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::string sql_of(const Item& item) {
  std::string sql;
  const auto append = [&](const std::string& statement) { sql += (sql.empty() ? "" : "\n") + statement + ";"; };
  for (const Index& index : item.indexes) {
    if (!index.name.empty())
      append(upkeep::create_index_sql(item.table->oid(), index.name, index.definition, index.is_unique));
  }
  if (!item.action.empty()) append("ALTER TABLE " + item.table->name + " " + item.action);
  for (const std::string& statement : item.statements) append(statement);
  return sql;
}

Plan::Plan(const catalog::Source& source, source::Connection& connection)
    : source(source),
      connection(connection),
      server(read_server(connection)),
      tables(read_mapped_tables(source, connection, server)),
      folds(connection) {
  // The same few catalog queries run for each table, and planning them takes longer than running them.
  pg::execute("SET LOCAL plan_cache_mode = force_generic_plan");
  make_items();
}

void Plan::make_items() {
  items.clear();
  names_.clear();
  for (const Table& table : tables) {
    pg::check_interrupts();
    add_trigger_items(*this, table);
    add_column_items(*this, table);
    add_type_items(*this, table);
    add_key_items(*this, table);
    add_row_items(*this, table);
    add_mark_items(*this, table);
  }
  add_result_items(*this);
  add_other_items(*this);
  make_names_unique();
}

void Plan::create_folds() {
  if (folds.are_all_created()) return;
  folds.create_missing();
  make_items();
}

// MySQL's names of indexes, and MariaDB's of checks, are unique only among those of their kind in their table.
void Plan::make_names_unique() {
  // A foreign key often has an index of its name. The constraint keeps the name.
  std::set<std::pair<const Table*, std::string>> in_table;
  for (const Kind kind : {Kind::kForeignKey, Kind::kUnique, Kind::kCheck, Kind::kIndex}) {
    for (Item& item : items) {
      if (item.kind != kind || in_table.emplace(item.table, as_typed(item.name)).second) continue;
      item.name += "_" + std::string(to_string(kind));
    }
  }
  std::map<std::string, int> uses;
  for (const Item& item : items) ++uses[as_typed(item.name)];
  for (Item& item : items) {
    if (uses[as_typed(item.name)] > 1 && item.table != nullptr) item.name.insert(0, item.table->relation.name + "_");
  }
  std::set<std::string> taken;
  for (Item& item : items) {
    const std::string name = item.name;
    for (int n = 2; !taken.insert(as_typed(item.name)).second; ++n) item.name = name + "_" + std::to_string(n);
  }
}

void Plan::skip(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const std::string typed = as_typed(name);
    const auto item = std::ranges::find_if(items, [&](const Item& one) { return is_called(one, typed); });
    if (item == items.end()) {
      throw pg::Error(
          ERRCODE_UNDEFINED_OBJECT, "the cut-over has nothing named \"" + name + "\" to skip", {},
          "Take the names from: SELECT name FROM mysql_cdc.plan_cutover(" + pg::quote_text(source.name) + ");");
    }
    item->is_skipped = true;
  }
}

void Plan::add(const Table& table, Kind kind, const std::string& name, const std::function<void(Item&)>& fill) {
  if (!table.unfit.empty()) return add_manual(&table, kind, name, table.unfit);
  Item item{.table = &table, .kind = kind, .name = name};
  try {
    fill(item);
  } catch (const schema::Error& error) {
    return add_manual(&table, kind, name, std::string("It is not carried over: ") + error.what() + ". " + item.detail);
  }
  items.push_back(std::move(item));
}

void Plan::add_manual(const Table* table, Kind kind, const std::string& name, const std::string& detail) {
  const std::string text = schema::as_text(detail.substr(0, detail.find_last_not_of(' ') + 1));
  items.push_back({.table = table, .kind = kind, .name = name, .status = Status::kManual, .detail = text});
}

translate::Context Plan::context_for_ddl(const Table& table) {
  translate::Context context = context_of(server, table, "");
  context.fold = [this, &table](const std::string& sql, const std::string& collation) {
    return folds.call(table.oid(), collation, sql);
  };
  return context;
}

translate::Context Plan::context_for_query(const Table& table, const std::string& alias) {
  translate::Context context = context_of(server, table, alias + ".");
  context.fold = [this, &table](const std::string& sql, const std::string& collation) {
    return folds.evaluate(table.oid(), collation, sql);
  };
  return context;
}

// CASE keeps the condition, which may raise, from the marked rows.
catalog::RowCheck Plan::check_rows(const Table& table, const std::string& condition) const {
  return {.target = table.oid(),
          .condition = table.is_marked.empty()
                           ? condition
                           : "CASE WHEN " + table.is_marked + " THEN false ELSE " + condition + " END"};
}

std::string Plan::new_constraint_name(const Table& table, const std::string& wanted) {
  for (int n = 1;; ++n) {
    const std::string name = setup::numbered({"", values::natural_name(wanted, table.mapping.lowercase)}, "", n).name;
    if (pg::query("SELECT FROM pg_constraint WHERE conrelid = $1 AND conname = $2", {table.oid(), name}).empty() &&
        names_.emplace(table.name, name).second) {
      return name;
    }
  }
}

std::string Plan::new_schema_name(const Table& table, const std::string& wanted, std::string_view suffix) {
  for (int n = 1;; ++n) {
    const setup::RelationName name =
        setup::numbered({table.relation.schema, values::natural_name(wanted, table.mapping.lowercase)}, suffix, n);
    const auto taken = pg::query(
        "SELECT FROM pg_proc WHERE proname = $1 AND pronamespace = (SELECT relnamespace FROM pg_class WHERE oid = $2)"
        " UNION ALL SELECT FROM pg_constraint WHERE conrelid = $2 AND conname = $1",
        {name.name, table.oid()});
    if (taken.empty() && setup::find_relation(name) == InvalidOid && names_.emplace(name.schema, name.name).second &&
        names_.emplace(table.name, name.name).second) {
      return name.name;
    }
  }
}

std::string add_trigger_function(Plan& plan, Item& item, std::string_view suffix, const std::string& code,
                                 const std::string& options) {
  const Table& table = *item.table;
  const std::string name = setup::quoted(
      {table.relation.schema, plan.new_schema_name(table, table.relation.name + "_" + item.column->name, suffix)});
  std::string quote = "$$";
  while (code.find(quote) != std::string::npos) quote.insert(1, "_");
  item.statements.push_back("CREATE FUNCTION " + name + "() RETURNS trigger LANGUAGE plpgsql" + options + " AS " +
                            quote + "\n" + code + "\n" + quote);
  return name;
}

std::string column_item_name(const Table& table, const std::string& column, std::string_view suffix) {
  return table.relation.name + "_" + column + "_" + std::string(suffix);
}

}  // namespace cdc::cutover
