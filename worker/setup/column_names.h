// The names of a target's columns. A source column whose name PostgreSQL can take as it is gets that name. A name that
// had to be cut or changed, and the name of a mark, give way.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// A distinct name for each of the table's columns. A name that was chosen earlier, also by another shard, stays.
std::vector<std::string> column_names(const catalog::Mapping& mapping, const schema::Table& table);

// Renames the marks and the columns of the target that have a name which this definition of the table needs. Stores
// the new names for all mappings of the target, and in `mapping`. Call it before the columns are paired anew.
void make_room_for_columns(catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::setup
