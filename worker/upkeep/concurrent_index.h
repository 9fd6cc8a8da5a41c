// Builds an index while its table is written, in the phases of CREATE INDEX CONCURRENTLY but the last. That one waits
// until every older snapshot in the database is gone, which a pg_dump holds for hours, and a caller of wait_for until
// the index is built. Instead the index is marked with indcheckxmin, so that those snapshots do not use it.
#pragma once

#include "worker/catalog/jobs.h"
#include "worker/upkeep/job_lock.h"

namespace cdc::upkeep {

// Call it in a transaction, with lock_for_job held. It commits several times, and returns in the transaction that makes
// the index valid. Until that one commits, the job's row lists what has been made. False if the job has been removed.
bool build_concurrently(const catalog::Job& job, LOCK* lock);

}  // namespace cdc::upkeep
