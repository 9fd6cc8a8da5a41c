// The table `<target>_history`.
#pragma once

#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Creates it under a free name, or takes up the one that an earlier mapping left.
Oid ensure_history(const std::vector<catalog::Source>& sources, catalog::Mapping mapping);

}  // namespace cdc::setup
