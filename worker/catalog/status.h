// A source's state, from what its worker has published and what the catalog says.
#pragma once

#include "worker/catalog/source_summary.h"
#include "worker/catalog/sources.h"
#include "worker/shmem/worker_status.h"

namespace cdc::catalog {

// The state as users see it: the catalog decides whether it is paused, and a source that has no slot, or waits for an
// update of the extension, has failed.
shmem::Status observe(const SourceSummary& source);
shmem::Status observe(const Source& source);

}  // namespace cdc::catalog
