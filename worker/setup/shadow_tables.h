// Shadow key tables. MySQL does not log the rows that a foreign key's cascade changes, so the worker finds them in its
// own copy of the child table. Where no target can serve for that, it keeps a hidden copy of just the key columns,
// named mysql_cdc.link_N and fed by a mapping of its own.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/catalog/sources.h"

namespace cdc::setup {

// Makes the source's shadow key tables depend on the extension, so that DROP EXTENSION drops them. A dump does not
// carry the dependency, so the worker calls this at each start.
void tie_shadow_tables_to_extension(catalog::SourceId source);

// Creates the table with just these columns, which must include the key, stores its mapping, and asks for its copy.
catalog::Mapping create_shadow_table(const catalog::Source& source, const schema::Table& table,
                                     const std::vector<std::string>& columns);
void drop_shadow_table(const catalog::Mapping& shadow);
void drop_shadow_tables(catalog::SourceId source);  // before the source is removed

}  // namespace cdc::setup
