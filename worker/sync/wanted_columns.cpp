// A query is parsed again for each call, which costs little beside the read that follows.
#include "worker/sync/wanted_columns.h"

#include "worker/catalog/exclusions.h"
#include "worker/pg/transaction.h"
#include "worker/transform/expression.h"
#include "worker/transform/query_parser.h"

namespace cdc::sync {

std::vector<bool> wanted_columns(const catalog::Mapping& mapping, const schema::Table& table) {
  std::vector<bool> wanted(table.columns.size());
  const catalog::ColumnNames excluded = catalog::excluded_names(mapping, table);
  const auto want = [&](std::size_t column) {
    wanted[column] = !catalog::has_name(excluded, table.columns[column].name);
  };
  const auto want_named = [&](const std::string& name) {
    if (const auto column = schema::find_column(table, name)) want(*column);
  };
  // A cascade also looks for its rows in a buffered chunk, by their foreign keys.
  for (const schema::ForeignKey& key : table.foreign_keys) {
    if (!key.cascades()) continue;
    for (const std::string& name : key.columns) want_named(name);
  }
  if (mapping.query.empty()) {
    for (const catalog::ColumnPair& pair : mapping.columns) want_named(pair.source);
    return wanted;
  }

  const pg::Memory memory{"mysql_cdc wanted columns"};
  const pg::InMemory in_memory(memory.get());
  const transform::ExpressionScope scope(mapping.owner);
  transform::ParsedQuery query = transform::parse_query(mapping.query, table, mapping.lowercase);
  query.outputs.push_back(query.filter);
  for (const transform::QueryExpression& expression : query.outputs) {
    for (const std::size_t column : expression.reads) want(column);
  }
  return wanted;
}

}  // namespace cdc::sync
