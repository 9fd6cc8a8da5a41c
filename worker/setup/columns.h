// The columns that a mapping writes, and where they go in its target.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/values/types.h"

namespace cdc::setup {

struct TargetColumns {
  struct Column {
    std::string source;  // as in ColumnPair
    std::string name;    // in a created target
    values::PgType type;
    std::string paired{};  // the target's column that it keeps, whatever its name
  };
  std::vector<Column> columns;
  std::vector<std::size_t> key;
};
// The table's columns, the query's, or those that a link keeps.
TargetColumns target_columns_of(const catalog::Mapping& mapping, const schema::Table& table);
TargetColumns with_present_pairs(const catalog::Mapping& mapping, TargetColumns shape);

// Pairs the table's columns, or the query's, with the target's by name, and checks casts, marks and the unique index.
// Raises with the fix where the target does not fit.
std::vector<catalog::ColumnPair> match_columns(const catalog::Mapping& mapping, const schema::Table& table);
// As match_columns, but the pairs that the mapping has stay: a shard may not have had its column renamed yet.
std::vector<catalog::ColumnPair> complete_columns(const catalog::Mapping& mapping, const schema::Table& table);

// The checks of match_columns, on the pairs that the mapping has.
void check_target(const catalog::Mapping& mapping, const schema::Table& table);

// What CREATE TABLE takes between its parentheses, without keys. Raises if two names become one.
std::string column_definitions(const catalog::Mapping& mapping, const TargetColumns& shape);

void add_missing_columns(const catalog::Mapping& mapping, const TargetColumns& shape);
// Widens each column that cannot hold the source's values, where a type of its family can. For a shard, any
// type serves that also holds the values of the others.
void widen_columns(const catalog::Mapping& mapping, const TargetColumns& shape);
// Makes a created target take the columns of a new query. Columns that are no longer written stay.
void reshape(const catalog::Mapping& mapping, const TargetColumns& before, const TargetColumns& after);

// The target's column for a source column, or empty if the mapping does not write it.
std::string target_column(const catalog::Mapping& mapping, const std::string& source_column);
// The target's columns of the key, a route's two constants first. Empty for a table with no key.
std::vector<std::string> target_key(const catalog::Mapping& mapping, const TargetColumns& shape);

// Raises if the target has a further column that would refuse every row.
void require_defaults(const catalog::Mapping& mapping);

}  // namespace cdc::setup
