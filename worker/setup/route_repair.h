// Repairs route targets that break the invariants of shard_columns.h, and would take wrong values without any error.
// Version 0.1.0 did not keep those invariants, and a dump of it can be restored at any time, so the worker checks at
// each start.
#pragma once

#include "worker/catalog/tracked.h"

namespace cdc::setup {

// For the source's created targets: widens each column that would parse a shard's text as another shard's type, resyncs
// the shards that wrote to it, and moves values to the columns of their own names. A sound target is only looked at.
void repair_routes(catalog::SourceId source);

}  // namespace cdc::setup
