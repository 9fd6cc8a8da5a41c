// The lock under which a long job runs. As autovacuum does, the job gives way: as soon as another session waits for a
// lock on the table, the job is cancelled. So it never holds up the worker, a user's write or DDL for more than a
// moment.
#pragma once

#include "worker/pg/types.h"

struct LOCK;

namespace cdc::upkeep {

// Begins a transaction that waits only briefly for a lock. Writers queue behind a waiting job, and must not time out.
void begin_impatiently();

// Takes ShareUpdateExclusiveLock on the table until unlock_after_job(), across commits. It lets rows be read and
// written. Raises a lock error if another job or session holds it.
LOCK* lock_for_job(Oid table);
// Call it outside a transaction. A rollback releases the locks too.
void unlock_after_job();

// While this object lives, a session that waits for the table causes a query-cancel error here. The lock must stay
// held.
class GiveWay {
 public:
  explicit GiveWay(LOCK* lock);
  ~GiveWay();
  GiveWay(const GiveWay&) = delete;
  GiveWay& operator=(const GiveWay&) = delete;
};

}  // namespace cdc::upkeep
