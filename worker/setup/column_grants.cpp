// Refuses a mapping that needs a column which the MySQL account may not read.
#include "worker/setup/column_grants.h"

#include <algorithm>

#include "worker/catalog/ancestors.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/setup/excluded_columns.h"
#include "worker/source/error.h"
#include "worker/transform/expression.h"
#include "worker/transform/query_parser.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

[[noreturn]] void refuse(const schema::Table& table, const std::string& message, const std::string& remedy) {
  throw source::Error(source::Error::Kind::kDenied, message,
                      remedy + ", or run on MySQL: GRANT SELECT ON " + schema::quote(table.name) + " TO " +
                          table.column_grants->account + ";");
}

// Whether the query has a * or a whole-row reference: then it reads a column of which it cannot know.
bool reads_every_column(const catalog::Mapping& mapping, schema::Table table) {
  const std::size_t stand_in = table.columns.size();
  table.columns.emplace_back().name = "mysql_cdc: a denied column";
  const pg::Memory memory{"mysql_cdc grant check"};
  const pg::InMemory in_memory(memory.get());
  const transform::ExpressionScope scope(mapping.owner);
  transform::ParsedQuery query = transform::parse_query(mapping.query, table, mapping.lowercase);
  query.outputs.push_back(query.filter);
  return std::ranges::any_of(query.outputs, [&](const transform::QueryExpression& expression) {
    return std::ranges::count(expression.reads, stand_in) != 0;
  });
}

}  // namespace

void require_mapped_columns(const catalog::Mapping& mapping, const schema::Table& table) {
  if (!schema::has_denied_columns(table) || mapping.is_internal()) return;
  if (mapping.query.empty() && excludes_denied_columns(mapping, table)) return;
  const std::string message = "the MySQL account may not read all columns of table " + schema::display(table.name);
  try {
    if (!mapping.query.empty() && !reads_every_column(mapping, table)) return;
  } catch (const pg::Error& error) {
    if (error.sqlstate != ERRCODE_UNDEFINED_COLUMN) throw;
    refuse(table, message + ", and among the others, " + error.message, "Check the name, grant that column too");
  }
  refuse(table, message, "Name the others in exclude_columns, map it with a query that lists the granted columns");
}

void require_referenced_columns(const schema::Table& parent, const schema::Table& child) {
  if (!parent.column_grants) return;
  for (const schema::ForeignKey& key : child.foreign_keys) {
    if (key.parent != parent.name || !key.cascades()) continue;
    for (const std::string& column : key.parent_columns) {
      if (schema::find_column(parent, column)) continue;
      refuse(parent,
             "the MySQL account may not read column " + schema::quote(column) + " of table " +
                 schema::display(parent.name) + ", whose changes cascade into " + schema::display(child.name),
             "Grant that column too");
    }
  }
}

void require_sufficient_grants(catalog::SourceId source, const schema::Table& table) {
  if (!table.column_grants) return;
  for (const catalog::Mapping& mapping : catalog::table_mappings(source, table.name)) {
    if (mapping.target != InvalidOid) require_mapped_columns(mapping, table);
  }
  require_referenced_columns(table, table);
  for (const catalog::Tracked& child : catalog::tracked_children(source, table.name)) {
    if (child.table.name != table.name) require_referenced_columns(table, child.table);
  }
}

}  // namespace cdc::setup
