// A source table that feeds a target, with the target's column that holds each of its columns.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::upkeep {

struct MappedTable {
  catalog::Mapping mapping;
  schema::Table table;
  // One for each of the table's columns. Empty if it is excluded, or if the mapping's query does not pass it through.
  std::vector<std::string> target_columns;
};

// Those of all sources, without the dropped and the failed ones. Several only for a route.
std::vector<MappedTable> mapped_tables(Oid target);

}  // namespace cdc::upkeep
