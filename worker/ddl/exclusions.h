// Keeps exclude_columns meaning the same columns through DDL. Where that is in doubt, more is excluded: a column that
// was kept out by mistake can be fetched later, and one that has arrived cannot be called back.
#pragma once

#include <string>

#include "worker/catalog/exclusions.h"
#include "worker/ddl/definition_change.h"

namespace cdc::ddl {

// Stores the mapping, and its rule, with the names that hold after the change. Returns the entries that stand for
// the same columns before it.
std::vector<std::string> follow_exclusions(catalog::Mapping& mapping, const DefinitionChange& change);

// For a definition that was read from the source, in which a renamed column looks like a new one. If an excluded column
// is gone, this excludes all new ones.
void exclude_possible_renames(catalog::Mapping& mapping, const schema::Table& before, const schema::Table& after);

// Before a table is renamed: makes the rules that cover its new name exclude what its mappings do.
void carry_exclusions(catalog::SourceId source, const schema::TableName& from, const schema::TableName& to);

// After a mapping has moved to another name: excludes what its rule lists under that name.
void adopt_rule_exclusions(catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::ddl
