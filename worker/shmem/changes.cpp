// Collects a transaction's changes, and signals workers from transaction callbacks. Changes of an aborted
// subtransaction are signalled too, which only makes a worker read its configuration once more.
#include "worker/shmem/changes.h"

#include <cassert>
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

// Workers are kept from starting by a heavyweight lock on the database object. Its objsubid is one that PostgreSQL
// itself never uses.
constexpr std::uint16_t kWorkersOfDatabase = 0xCDC;

struct Changes {
  std::set<SourceId> configured;
  std::set<SourceId> reserved;
  std::optional<Reach> reach;
};
Changes changes;

std::optional<Reach> committed_reach;

// XACT_EVENT_COMMIT comes before the cache invalidations are sent, so a worker that was signalled then could read the
// old password from its syscache. A resource release callback runs after them.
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
  assert(IsTransactionState());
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

// RowExclusiveLock does not conflict with itself, so several transactions can stop workers at once. It does conflict
// with the ShareLock that workers_are_stopped() tries.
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
