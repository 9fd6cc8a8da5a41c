// How a user's transaction affects workers. They are signalled as it commits, before its locks are released, so that
// none can apply another change under the old configuration.
#pragma once

#include "worker/shmem/slots.h"

namespace cdc::shmem {

void note_configured(SourceId id);  // signals that source's worker at commit
Taken reserve_slot(SourceId id);    // the reservation lasts until commit or abort

enum class Reach { kDatabase, kCluster };
void note_change(Reach reach);  // a role, foreign server or the like has changed: signals all workers in reach

// Terminates the database's workers, and keeps new ones from starting until the transaction ends.
void stop_workers(Oid database);
bool workers_are_stopped(Oid database);  // by another transaction
bool workers_are_stopped_here();         // by this one, in this database

}  // namespace cdc::shmem
