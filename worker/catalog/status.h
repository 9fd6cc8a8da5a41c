// A source's state, from what its worker has published and what the catalog says.
#pragma once

#include "worker/catalog/source_summary.h"
#include "worker/catalog/sources.h"
#include "worker/shmem/worker_status.h"

namespace cdc::catalog {

// The state as users see it. The catalog decides whether the source is paused. A source that got no worker slot, or
// that waits for ALTER EXTENSION UPDATE, shows as failed.
shmem::Status observe(const SourceSummary& source);
shmem::Status observe(const Source& source);

}  // namespace cdc::catalog
