// How to reach a source.
#pragma once

#include "worker/catalog/sources.h"
#include "worker/source/options.h"

namespace cdc::catalog {

// From the foreign server and the owner's user mapping. Refuses what the owner may not use.
source::Options connection_options(const Source& source);

}  // namespace cdc::catalog
