// Which columns of a source table are read for a mapping. The others never leave MySQL, so the account needs no
// privilege on them.
#pragma once

#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::sync {

// For ChunkRequest::wanted. Needs a transaction, and raises if the mapping's query does not fit the table.
std::vector<bool> wanted_columns(const catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::sync
