// What the current transaction does to workers. They hear of its changes as it commits, before its locks are released,
// so that none can apply one more change under the old configuration.
#pragma once

#include "worker/shmem/slots.h"

namespace cdc::shmem {

void note_configured(SourceId id);
Taken reserve_slot(SourceId id);  // until the transaction ends, either way

enum class Reach { kDatabase, kCluster };
void note_change(Reach reach);  // of something that any source may depend on

// Ends the database's workers, and keeps new ones away until the transaction ends.
void stop_workers(Oid database);
bool workers_are_stopped(Oid database);  // by another transaction
bool workers_are_stopped_here();         // by this one, in this database

}  // namespace cdc::shmem
