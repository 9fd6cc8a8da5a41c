// Chooses the names of a target's columns. A source column whose name is valid in PostgreSQL always gets that name. If
// a name that the extension chose (a cut or changed name, a mark of soft delete, a _former column) is in its way, that
// one is renamed.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// A distinct name for each of the table's columns. A name that was chosen earlier, also by another shard, stays.
std::vector<std::string> column_names(const catalog::Mapping& mapping, const schema::Table& table);

// Renames the target's columns, marks included, whose names this definition of the table needs. Stores the new names
// for all mappings of the target, and in `mapping`. Call it before the columns are paired again.
void make_room_for_columns(catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::setup
