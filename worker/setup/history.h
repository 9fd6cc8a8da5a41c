// The table `<target>_history`.
#pragma once

#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// Creates it, or takes up the one that an earlier mapping left.
Oid ensure_history(const std::vector<catalog::Source>& sources, const catalog::Mapping& mapping);

}  // namespace cdc::setup
