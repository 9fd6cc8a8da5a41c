// A MERGE table's parts are listed only by SHOW CREATE TABLE, in its UNION option.
#include "worker/source/storage.h"

#include "worker/schema/tokens.h"
#include "worker/source/error.h"

namespace cdc::source {
namespace {

std::vector<schema::TableName> parse_parts(std::string_view show_create, const std::string& database,
                                           const schema::Dialect& dialect) {
  std::vector<schema::TableName> parts;
  schema::Tokens in(show_create, dialect);
  while (!in.at_end() && !in.accept("UNION = (")) in.skip();
  for (; !in.at_end() && !in.accept(")"); in.accept(",")) parts.push_back(in.table_name(database));
  return parts;
}

}  // namespace

Storage read_storage(Connection& connection, const schema::TableName& name, const schema::Dialect& dialect) {
  try {
    const Rows found = connection.query(
        "SELECT TABLE_TYPE = 'VIEW', ENGINE = 'MRG_MyISAM' FROM information_schema.TABLES WHERE TABLE_SCHEMA = " +
        literal(name.database) + " AND TABLE_NAME = " + literal(name.table));
    if (found.empty()) return {};
    if (found.front().at(0) == "1") return {Storage::Kind::kView};
    if (found.front().at(1) == "0") return {Storage::Kind::kOwn};
    const Rows shown = connection.query("SHOW CREATE TABLE " + schema::quote(name));
    return {Storage::Kind::kMerge, parse_parts(shown.at(0).at(1).value_or(""), name.database, dialect)};
  } catch (const Error& error) {
    if (error.retryable()) throw;
    return {};
  }
}

}  // namespace cdc::source
