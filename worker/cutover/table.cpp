// Reads both definitions of each mapped table, and judges whether its target can take part in a cut-over.
#include "worker/cutover/table.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/preparation.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/role.h"
#include "worker/schema/text.h"
#include "worker/setup/marks.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"

namespace cdc::cutover {
namespace {

// The name also stands in PL/pgSQL, which reserves these words beyond SQL's.
std::string column_sql(const std::string& name) {
  static const std::set<std::string> kReserved{"begin", "by",   "declare", "execute", "foreach",
                                               "if",    "loop", "strict",  "while"};
  return kReserved.contains(name) ? '"' + name + '"' : pg::quote_name(name);
}

void read_target_columns(Table& table) {
  for (const pg::Record& row : pg::query(R"(
      SELECT attname, CASE typtype WHEN 'e' THEN 'enum' ELSE typname END, format_type(atttypid, atttypmod), base.oid,
             atttypmod, attnum, attnotnull, atthasdef, attgenerated <> '',
             CASE WHEN atthasdef OR attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname) END,
             CASE typtype WHEN 'e' THEN (SELECT count(*) FROM pg_enum WHERE enumtypid = base.oid) END,
             EXISTS (SELECT FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid
                     WHERE adrelid = attrelid AND adnum <> attnum AND refclassid = 'pg_class'::regclass
                       AND refobjid = attrelid AND refobjsubid = attnum)
      FROM pg_attribute JOIN pg_type base
        ON base.oid = (SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE oid END FROM pg_type WHERE oid = atttypid)
      WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped)",
                                         {table.oid()})) {
    const auto pair = std::ranges::find(table.mapping.columns, row.text(0), &catalog::ColumnPair::target);
    const auto place =
        pair == table.mapping.columns.end() ? std::nullopt : schema::find_column(table.source, pair->source);
    if (!place) continue;
    table.columns[table.source.columns[*place].name] = {.name = row.text(0),
                                                        .stored = {column_sql(row.text(0)), row.text(1), row.text(2)},
                                                        .type = row.oid(3),
                                                        .modifier = static_cast<std::int32_t>(row.integer(4)),
                                                        .number = static_cast<int>(row.integer(5)),
                                                        .is_not_null = row.boolean(6),
                                                        .has_default = row.boolean(7),
                                                        .is_generated = row.boolean(8),
                                                        .feeds_generated = row.boolean(11),
                                                        .sequence = row.text(9),
                                                        .enum_labels = static_cast<std::size_t>(row.integer(10))};
  }
}

void read_target_indexes(Table& table) {
  const std::optional<catalog::Preparation> preparation = catalog::find_preparation(table.oid());
  table.indexes = setup::indexes_of(table.oid());
  std::erase_if(table.indexes, [&](const setup::TargetIndex& index) {
    return (preparation && std::ranges::count(preparation->indexes, index.name) > 0) ||
           catalog::is_index_for(catalog::IndexPurpose::kQuery, table.oid(), index.name);
  });
}

void judge_target(Table& table) {
  const catalog::Mapping& mapping = table.mapping;
  const pg::Record facts = catalog::query(R"(
      SELECT relkind = 'p', relkind = 'r' AND NOT relispartition, has_schema_privilege(relowner, relnamespace, 'CREATE'),
             failure, syncs_asked > syncs_done, replaced_dates > 0, EXISTS (SELECT FROM pg_inherits WHERE inhrelid = $1),
             EXISTS (SELECT FROM pg_inherits WHERE inhparent = $1 AND inhrelid IS DISTINCT FROM (
                       SELECT parking::oid FROM mysql_cdc.prepared_target WHERE target = $1::oid))
      FROM pg_class, mysql_cdc.mapping_progress WHERE oid = $1 AND mapping_id = $2)",
                                          {table.oid(), mapping.id})
                               .at(0);
  table.is_partitioned = facts.boolean(0);
  table.has_parent = facts.boolean(6);
  table.has_children = table.is_partitioned || facts.boolean(7);
  table.has_zero_dates = facts.boolean(5);
  table.has_failed = !facts.is_null(3);
  if (table.has_failed) {
    table.trouble = "The table has failed: " + facts.text(3);
  } else if (facts.boolean(4) && !mapping.dropped) {
    table.trouble = "The rows are checked once " + table.name + " has been copied or resynced.";
  }

  const Oid owner = pg::relation_owner(table.oid());
  const auto of_this_source = [&](const catalog::Mapping& shard) { return shard.source == mapping.source; };
  table.has_other_sources = !std::ranges::all_of(catalog::target_mappings(table.oid()), of_this_source);
  if (!pg::has_rights_of(mapping.owner, owner)) {
    table.unfit = "Role " + pg::quoted_role(mapping.owner) + ", which mapped the table, may not alter the target.";
  } else if (!facts.boolean(2)) {
    table.unfit = "The target's owner, " + pg::quoted_role(owner) + ", may not create objects in its schema.";
  } else if (setup::has_foreign_rows(table.oid())) {
    table.unfit = "The target keeps its rows on other servers.";
  } else if (table.has_other_sources) {
    table.unfit = "Another source goes on writing the target.";
  }
  if (!table.unfit.empty()) return;

  if (!mapping.deleted_column.empty()) table.is_marked = setup::is_marked_sql(mapping) + " IS TRUE";
  table.can_prepare = facts.boolean(1) && !mapping.shares_target();
  if (mapping.shares_target()) table.unfit = "The target merges the tables of a route.";
  if (!mapping.query.empty()) table.unfit = "The target holds the result of a query, and not the table's rows.";
}

void read_clauses(Table& table, source::Connection& connection, const Server& server) {
  const schema::TableName& name = table.source.name;
  if (!table.hides_clauses()) {
    table.clauses = parse_clauses(connection.query("SHOW CREATE TABLE " + schema::quote(name)).at(0).at(1).value_or(""),
                                  server.dialect);
    return;
  }
  if (server.dialect.flavor == schema::Flavor::kMySql && server.dialect.version >= 80000) {
    connection.query("SET SESSION information_schema_stats_expiry = 0");
  }
  const auto next = connection.query_value(
      "SELECT auto_increment FROM information_schema.tables WHERE table_schema = " + source::literal(name.database) +
      " AND table_name = " + source::literal(name.table));
  if (next) table.clauses.auto_increment = std::to_string(source::to_number(next));
}

}  // namespace

bool Column::is_text() const { return stored.type == "text" || stored.type == "varchar" || stored.type == "citext"; }

const Column& Table::column(const std::string& source_name) const {
  const auto place = schema::find_column(source, source_name);
  const auto found = place ? columns.find(source.columns[*place].name) : columns.end();
  if (found == columns.end())
    throw schema::Error("the target " + name + " lacks the column " + schema::quote(source_name));
  return found->second;
}

Server read_server(source::Connection& connection) {
  Server server{source::describe(connection).dialect, source::global_variable(connection, "sql_mode").value_or("")};
  server.dialect.sql_mode = 0;  // SHOW CREATE TABLE prints alike in every mode that a Connection has
  server.takes_null_for_now = server.dialect.flavor == schema::Flavor::kMariaDb ||
                              source::global_variable(connection, "explicit_defaults_for_timestamp") == "OFF";
  return server;
}

std::vector<Table> read_mapped_tables(const catalog::Source& source, source::Connection& connection,
                                      const Server& server) {
  std::vector<catalog::Mapping> mappings = catalog::source_mappings(source.id);
  // One shard stands for a route's target.
  std::stable_partition(mappings.begin(), mappings.end(),
                        [](const catalog::Mapping& mapping) { return !mapping.dropped; });
  std::vector<Table> tables;
  std::vector<schema::TableName> names;
  std::set<Oid> seen;
  for (catalog::Mapping& mapping : mappings) {
    if (mapping.is_internal() || mapping.target == 0 || !seen.insert(mapping.target).second) continue;
    names.push_back(mapping.table);
    Table& table = tables.emplace_back();
    table.relation = setup::name_of(mapping.target);
    table.name = setup::quoted(table.relation);
    table.mapping = std::move(mapping);
  }
  std::vector<source::TableResult> results = source::read_tables(connection, names);
  for (std::size_t i = 0; i < tables.size(); ++i) {
    Table& table = tables[i];
    if (results[i].error) throw source::Error(*results[i].error);
    if (results[i].found && !table.mapping.dropped) {
      table.source = std::move(results[i].found->table);
      read_clauses(table, connection, server);
      read_target_columns(table);
      read_target_indexes(table);
    }
    judge_target(table);
  }
  return tables;
}

}  // namespace cdc::cutover
