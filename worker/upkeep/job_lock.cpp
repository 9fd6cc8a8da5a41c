// A build runs inside PostgreSQL's code, which calls nothing of ours, so a timer looks for waiting sessions.
#include "worker/upkeep/job_lock.h"

#include <cassert>
#include <csignal>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_class_d.h>
#include <storage/lock.h>
#include <storage/proc.h>
#include <utils/inval.h>
#include <utils/timeout.h>
#include <utils/timestamp.h>
}

namespace cdc::upkeep {
namespace {

constexpr int kWaiterCheckMs = 10;
constexpr std::uint16_t kJobsOfTable = 0xCDC;  // an objsubid that no column has

LOCK* volatile watched_lock = nullptr;
volatile std::sig_atomic_t has_given_way = 0;

// A signal handler, which may take no LWLock. The LOCK stays in place for as long as this process holds it, and a stale
// reading of its mask is only a check too early or too late.
void check_for_waiters() {
  const volatile LOCK* lock = watched_lock;
  if (lock == nullptr || has_given_way != 0 || lock->waitMask == 0 || MyProc->waitLock == lock) return;
  has_given_way = 1;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

TimeoutId waiter_timer() {
  static const TimeoutId id = pg::call([] { return RegisterTimeout(USER_TIMEOUT, check_for_waiters); });
  return id;
}

}  // namespace

void begin_impatiently() {
  pg::begin();
  pg::execute("SET LOCAL lock_timeout = 250");
}

LOCK* lock_for_job(Oid table) {
  // Two sources may share a target. If their jobs waited for each other on the table, each would cancel the other.
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, table, kJobsOfTable);
  if (pg::call([&] { return LockAcquire(&tag, ExclusiveLock, true, true); }) == LOCKACQUIRE_NOT_AVAIL) {
    throw pg::Error(ERRCODE_LOCK_NOT_AVAILABLE, "another job is running on the table");
  }
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
  return pg::call([&] {
    LOCALLOCK* local = nullptr;
#if PG_VERSION_NUM >= 180000
    LockAcquireExtended(&tag, ShareUpdateExclusiveLock, true, false, true, &local, false);
#else
    LockAcquireExtended(&tag, ShareUpdateExclusiveLock, true, false, true, &local);
#endif
    AcceptInvalidationMessages();
    assert(local->lock != nullptr);  // this mode never takes the fast path
    return local->lock;
  });
}

void unlock_after_job() {
  assert(!pg::in_transaction() && watched_lock == nullptr);
  pg::call([] { LockReleaseSession(DEFAULT_LOCKMETHOD); });
}

GiveWay::GiveWay(LOCK* lock) {
  assert(watched_lock == nullptr);
  const TimeoutId timer = waiter_timer();
  has_given_way = 0;
  watched_lock = lock;
  pg::call([&] {
    enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kWaiterCheckMs), kWaiterCheckMs);
  });
}

GiveWay::~GiveWay() {
  watched_lock = nullptr;
  disable_timeout(waiter_timer(), false);
  // The work may have ended before it noticed.
  if (has_given_way != 0) QueryCancelPending = 0;
}

}  // namespace cdc::upkeep
