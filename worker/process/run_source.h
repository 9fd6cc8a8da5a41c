// The life of one source's worker.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::process {

// Streams, pauses and retries until the source or the extension is gone. The process must be connected to the source's
// database, with its signals unblocked and its status slot claimed.
void run_source(catalog::SourceId id);

}  // namespace cdc::process
