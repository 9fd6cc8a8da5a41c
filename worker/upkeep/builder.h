// The builder: a background process that runs a source's long jobs, and exits when none is due. The worker starts it,
// and ends it when it exits itself. It outlives the worker's sessions, so a change of configuration costs it nothing.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::upkeep {

// For the worker, whose latch is set when the builder exits.
bool start_builder(catalog::SourceId source);  // false if max_worker_processes has no room
bool is_builder_running();

// The builder's work, once it is connected.
void run_due_jobs(catalog::SourceId source);

}  // namespace cdc::upkeep
