// Which columns a mapping writes, and which column of its target each goes to. Two source columns never share a target
// column, and none shares one with a mark of soft delete or with a route's constant columns.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/values/types.h"

namespace cdc::setup {

// The columns that a mapping writes, as a target created for it would have them.
struct TargetColumns {
  struct Column {
    std::string source;    // as in ColumnPair
    std::string name;      // in a created target
    values::PgType type;   // the plain one, which the source's values have
    std::string paired{};  // the target's column that it is paired with already, whatever its name
    std::optional<schema::Column> definition{};  // unset for what a query computes
    std::optional<values::PgType> chosen{};      // by the settings, if that is another type: see chosen_types.h

    values::PgType wanted() const { return chosen.value_or(type); }
  };
  std::vector<Column> columns;
  std::vector<std::size_t> key;  // indexes into `columns`; empty for a table with no key
};
// The table's columns, or the output of the mapping's query, or the key columns that a shadow key table holds.
TargetColumns target_columns_of(const catalog::Mapping& mapping, const schema::Table& table);
// Fills in `paired` from the mapping.
TargetColumns with_present_pairs(const catalog::Mapping& mapping, TargetColumns layout);

// Pairs the table's columns, or the query's, with the target's by name, and checks casts, marks and the unique index.
// Raises with the fix where the target does not fit.
std::vector<catalog::ColumnPair> match_columns(const catalog::Mapping& mapping, const schema::Table& table);
// As match_columns, but keeps the pairs that the mapping has. Their names may differ: a shard still writes its old
// column to the renamed one until it gets the RENAME itself.
std::vector<catalog::ColumnPair> complete_columns(const catalog::Mapping& mapping, const schema::Table& table);

// The checks of match_columns, on the pairs that the mapping has.
void check_target(const catalog::Mapping& mapping, const schema::Table& table);

// What CREATE TABLE takes between its parentheses, without keys. Raises if two names become one.
std::string column_definitions(const catalog::Mapping& mapping, const TargetColumns& layout);

void add_missing_columns(const catalog::Mapping& mapping, const TargetColumns& layout);
// Widens each column that cannot hold the source's values, if a type of the same family (types.h) can. For a shard, any
// type will do that also holds the values of the other shards.
void widen_columns(const catalog::Mapping& mapping, const TargetColumns& layout);
// Makes a created target take the columns of a new query. Columns that are no longer written stay.
void fit_to_query(const catalog::Mapping& mapping, const TargetColumns& before, const TargetColumns& after);

// The target's column for a source column, or empty if the mapping does not write it.
std::string target_column(const catalog::Mapping& mapping, const std::string& source_column);
// The target's columns of the key, a route's two constants first. Empty for a table with no key.
std::vector<std::string> target_key(const catalog::Mapping& mapping, const TargetColumns& layout);

// Raises if the target has a further column that would refuse every row.
void require_defaults(const catalog::Mapping& mapping);

}  // namespace cdc::setup
