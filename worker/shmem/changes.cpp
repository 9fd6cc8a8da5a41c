// Collects a transaction's changes and delivers them at its end. Those of a subtransaction that was rolled back are
// delivered too, which costs a worker one needless look at its configuration.
#include "worker/shmem/changes.h"

#include <set>

#include "worker/pg/compat.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_database.h>
#include <storage/lock.h>
#include <utils/resowner.h>
}

namespace cdc::shmem {
namespace {

// The lock that keeps workers away is on a part of the database object that PostgreSQL itself never locks.
constexpr std::uint16_t kWorkersOfDatabase = 0xCDC;

struct Changes {
  std::set<SourceId> configured;
  std::set<SourceId> reserved;
  std::optional<Reach> reach;
};
Changes changes;

std::optional<Reach> committed_reach;

// Not at the commit itself, which comes before its cache invalidations are sent: a worker would read the old password.
void release_resources(ResourceReleasePhase phase, bool /*is_commit*/, bool /*is_top_level*/, void* /*argument*/) {
  if (phase == RESOURCE_RELEASE_BEFORE_LOCKS || !committed_reach) return;
  signal_workers(committed_reach == Reach::kDatabase ? std::optional(MyDatabaseId) : std::nullopt);
  committed_reach.reset();
}

void end_transaction(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_PRE_PREPARE && !changes.configured.empty()) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot prepare a transaction that has configured a mysql_cdc source"),
            errhint("End the transaction with COMMIT."));
  }
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE) return;
  if (is_preloaded()) {
    for (const SourceId id : changes.reserved) settle_slot({MyDatabaseId, id});
    if (event == XACT_EVENT_COMMIT) {
      for (const SourceId id : changes.configured) settle_slot({MyDatabaseId, id});
      committed_reach = changes.reach;
    }
  }
  changes = {};
}

Changes& watched_changes() {
  static bool watching = false;
  if (!watching) {
    pg::call([] {
      RegisterXactCallback(end_transaction, nullptr);
      RegisterResourceReleaseCallback(release_resources, nullptr);
    });
  }
  watching = true;
  return changes;
}

LOCKTAG workers_lock(Oid database) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, kWorkersOfDatabase);
  return tag;
}

}  // namespace

void note_configured(SourceId id) { watched_changes().configured.insert(id); }

Taken reserve_slot(SourceId id) {
  watched_changes().reserved.insert(id);
  return take_slot({MyDatabaseId, id}, true);
}

void note_change(Reach reach) {
  if (changes.reach != Reach::kCluster) watched_changes().reach = reach;
}

// Those that stop workers do not conflict with each other, but with the test that a starting worker makes.
void stop_workers(Oid database) {
  const LOCKTAG tag = workers_lock(database);
  pg::call([&] { LockAcquire(&tag, RowExclusiveLock, false, false); });
  terminate_workers(database);
}

bool workers_are_stopped(Oid database) {
  const LOCKTAG tag = workers_lock(database);
  return pg::call([&] {
    if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL) return true;
    LockRelease(&tag, ShareLock, false);
    return false;
  });
}

bool workers_are_stopped_here() {
  const LOCKTAG tag = workers_lock(MyDatabaseId);
  return pg::compat::holds_lock(&tag, RowExclusiveLock);
}

}  // namespace cdc::shmem
