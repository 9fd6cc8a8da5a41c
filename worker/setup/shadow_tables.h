// Links: hidden copies of the key columns by which a cascade finds its way through a table.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"
#include "worker/catalog/sources.h"

namespace cdc::setup {

// Has DROP EXTENSION take the source's links along. A dump does not carry that, so the worker sees to it again.
void tie_shadow_tables_to_extension(catalog::SourceId source);

// A hidden mapping in `hard` of just these columns, which include the key, and asks for its copy.
catalog::Mapping create_shadow_table(const catalog::Source& source, const schema::Table& table,
                                     const std::vector<std::string>& columns);
void drop_shadow_table(const catalog::Mapping& link);
void drop_shadow_tables(catalog::SourceId source);  // before the source is removed

}  // namespace cdc::setup
