// Creates or finds a target's history table, `<target>_history`. worker/history writes its rows.
#pragma once

#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Creates it under a free name, or reuses the one that an earlier mapping left. The sources' writers may insert into a
// new one.
Oid ensure_history(const std::vector<catalog::Source>& sources, catalog::Mapping mapping);

}  // namespace cdc::setup
