// The setting `casts`: rules from a MySQL type, or from a column, to a PostgreSQL type. They are stored as the user
// wrote them, and read here.
//
// A mapping keeps only the column rules of its own table (casts_for_table), so from then on the table's name in a rule
// plays no part. That lets the rule outlast a RENAME TABLE, and hold for all shards of a route.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/target_settings.h"
#include "worker/values/types.h"

namespace cdc::transform {

struct CastRule {
  // Raises, with the fix, unless `key` is a MySQL type, table.column or db.table.column.
  CastRule(std::string key, std::string type);

  bool is_for_column() const { return !table.table.empty(); }
  bool names(const schema::TableName& name) const;  // in any letter case
  // 0 if it does not apply to the column. Of those that do, the one with the highest rank wins.
  int rank(const schema::Column& column) const;
  bool has_same_subject(const CastRule& other) const;
  values::PgType resolve() const;  // expects a safe search_path

  std::string key;
  std::string type;
  schema::TableName table;  // of a column's rule; the database may be empty
  schema::Column subject;   // a column's rule has only the name, and a type's rule all but that
  bool has_size = false;    // as in binary(16); without one, any size matches
  bool has_sign = false;    // SIGNED or UNSIGNED; without it, both match
};

std::vector<CastRule> cast_rules(const catalog::Casts& casts);
const CastRule* find_rule(const std::vector<CastRule>& rules, const schema::Column& column);  // null if none applies

catalog::Casts casts_for_table(const catalog::Casts& casts, const schema::TableName& table);
std::string column_rule_key(const schema::TableName& table, const std::string& column);

// The call of alter_table that gives the column its plain type, and keeps the mapping's other rules.
std::string plain_cast_sql(const std::string& target, const catalog::Casts& casts, const schema::Table& table,
                           const schema::Column& column);

}  // namespace cdc::transform
