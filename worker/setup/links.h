// Links; setup.h declares how they are made and dropped.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::setup {

// Has DROP EXTENSION take the source's links along. A dump does not carry that, so the worker sees to it again.
void tie_links_to_extension(catalog::SourceId source);

}  // namespace cdc::setup
