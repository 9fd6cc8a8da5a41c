// Checks exclude_columns against the source's tables, and keeps excluded columns out of a target's layout. Everything
// that reads or writes a mapping's columns goes by that layout, and so never meets them.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/rules.h"
#include "worker/setup/columns.h"

namespace cdc::setup {

// Replaces the mapping's entries by the names that they exclude from its table. `target_name` is the target's own name,
// without its schema. For a new mapping of add_table, it raises if an entry matches no column.
void resolve_exclusions(catalog::Mapping& mapping, const schema::Table& table, const std::string& target_name);

// For a mapping that has just been stored: removes what the catalog has of its excluded columns, and warns of what the
// exclusion costs or leaves.
void start_exclusions(const catalog::Mapping& mapping, const schema::Table& table);

// Raises unless each entry matches a column in one of the mappings' tables.
void require_matches(const std::vector<std::string>& entries, const std::vector<catalog::Mapping>& mappings);

// Once a rule has mapped its tables: raises for a key column, and warns of an entry that matches nothing yet.
void check_rule_exclusions(const catalog::Rule& rule);

// Raises if the key has an excluded column, or if the mapping's query computes something from one.
TargetColumns without_excluded(const catalog::Mapping& mapping, const schema::Table& table, TargetColumns layout);

// Whether the exclusions can account for all columns that the MySQL account may not read, and so cannot even name.
bool excludes_denied_columns(const catalog::Mapping& mapping, const schema::Table& table);

// Warns if InnoDB cascades by an excluded column: the rows that it reaches cannot be looked up then.
void warn_about_cascades(const catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::setup
