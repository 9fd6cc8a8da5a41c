// Runs one job (catalog/jobs.h) in this process, in transactions of its own. An error does not escape: the job is put
// off or fails, and an event says why.
#pragma once

#include "worker/catalog/jobs.h"

namespace cdc::upkeep {

// For the worker, between two transactions of the stream. False, having done nothing, unless the table is so small that
// the stream can wait, and nobody else is writing it.
bool run_if_quick(const catalog::Job& job);

// Takes as long as it takes, and lets the table be read and written meanwhile.
void run_job(const catalog::Job& job);

}  // namespace cdc::upkeep
