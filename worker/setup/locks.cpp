// The worker remembers its failed waits in process memory. After a restart it only begins again with the shortest.
#include "worker/setup/locks.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <set>
#include <string>

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/catalog/preparation.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/transaction.h"

#include "worker/pg/compat.h"
extern "C" {
#include <access/xact.h>
#include <catalog/pg_class_d.h>
#include <postmaster/bgworker.h>
#include <storage/lmgr.h>
#include <storage/proc.h>
#include <utils/timeout.h>
#include <utils/timestamp.h>
}

namespace cdc::setup {
namespace {

constexpr int kFirstWaitMs = 500;
constexpr int kWaitFactor = 4;
constexpr int kLongestWaitMs = 32000;
constexpr int kDeadlockCheckMs = 300;  // well below the default deadlock_timeout

struct Holder {
  std::string transaction;  // its virtual transaction id
  std::string pid;          // empty for a prepared transaction
  Oid relation = 0;
  std::int64_t age_ms = 0;
  bool is_cancellable = false;  // autovacuum, which PostgreSQL cancels when another session waits for its lock
};

// What the attempts so far have shown about one list of relations.
struct Attempts {
  int wait_ms = kFirstWaitMs;
  std::set<std::string> long_transactions;
  bool reversed = false;  // after a deadlock: the readers take the locks in the other order
  bool granted = false;   // in the present transaction
};

// Keyed by the list's last relation. An entry lasts until a commit, since the statement may yet fail on its next target
// and come here again.
std::map<Oid, Attempts> attempts;

void forget_granted(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_COMMIT) std::erase_if(attempts, [](const auto& entry) { return entry.second.granted; });
  if (event != XACT_EVENT_ABORT) return;
  for (auto& [relation, entry] : attempts) entry.granted = false;
}

bool is_locked(Oid relation) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
  return pg::compat::holds_lock(&tag, AccessExclusiveLock);
}

std::vector<Holder> holders_of(const std::vector<Oid>& relations) {
  std::vector<std::string> oids;
  oids.reserve(relations.size());
  for (const Oid relation : relations) oids.push_back(std::to_string(relation));
  catalog::query("SELECT pg_stat_clear_snapshot()");
  std::vector<Holder> holders;
  for (const auto& row : catalog::query(R"(
      SELECT DISTINCT ON (l.pid, virtualtransaction) virtualtransaction, l.pid, relation,
             (1000 * extract(epoch FROM clock_timestamp() - xact_start))::bigint,
             backend_type = 'autovacuum worker' AND query NOT LIKE '%to prevent wraparound)'
      FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
      WHERE locktype = 'relation' AND database = $1 AND relation = ANY ($2::oid[]) AND granted
        AND mode <> 'SIReadLock' AND l.pid IS DISTINCT FROM pg_backend_pid()
      ORDER BY l.pid, virtualtransaction, relation)",
                                        {MyDatabaseId, oids})) {
    holders.push_back({row.text(0), row.text(1), row.oid(2), row.integer(3), row.boolean(4)});
  }
  return holders;
}

std::set<std::string> transactions_of(const std::vector<Holder>& holders) {
  std::set<std::string> transactions;
  for (const Holder& holder : holders) transactions.insert(holder.transaction);
  return transactions;
}

std::vector<Holder> only_those_in(const std::set<std::string>& transactions, std::vector<Holder> holders) {
  std::erase_if(holders, [&](const Holder& holder) { return !transactions.contains(holder.transaction); });
  return holders;
}

// The text has no times in it, so that it is logged once and not at each attempt.
pg::Error blocked_by(const std::vector<Holder>& holders) {
  std::string who;
  for (const Holder& holder : holders) {
    who += (who.empty() ? "" : ", ") + (holder.pid.empty() ? "a prepared transaction" : "pid " + holder.pid);
  }
  return {ERRCODE_LOCK_NOT_AVAILABLE,
          "lock timeout: a schema change of " + pg::relation_name(holders.front().relation) + " is blocked by " + who,
          "The change needs an exclusive lock. The worker tries again, and lets readers go on meanwhile.",
          "Wait for that transaction, or end it. See pg_stat_activity and pg_prepared_xacts."};
}

// PostgreSQL checks for a deadlock once in each wait, after deadlock_timeout, and cancels the session that finds one.
// If a cycle formed later in a long wait of the worker's, the user's session would find it and be cancelled. So the
// worker repeats its check, and finds the cycle first.
class RepeatedDeadlockCheck {
 public:
  RepeatedDeadlockCheck() {
    static const TimeoutId registered = pg::call([] { return RegisterTimeout(USER_TIMEOUT, CheckDeadLockAlert); });
    id_ = registered;
    pg::call([&] {
      enable_timeout_every(id_, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kDeadlockCheckMs), kDeadlockCheckMs);
    });
  }
  ~RepeatedDeadlockCheck() { disable_timeout(id_, false); }
  RepeatedDeadlockCheck(const RepeatedDeadlockCheck&) = delete;
  RepeatedDeadlockCheck& operator=(const RepeatedDeadlockCheck&) = delete;

 private:
  TimeoutId id_ = USER_TIMEOUT;
};

void lock_each(const std::vector<Oid>& relations) {
  for (const Oid relation : relations) pg::call([&] { LockRelationOid(relation, AccessExclusiveLock); });
}

// In a subtransaction, so that a failure releases the locks that were granted, and their readers go on.
void wait_for_locks(const std::vector<Oid>& relations, int wait_ms) {
  pg::subtransaction([&] {
    const pg::AsRole role(catalog::extension_owner());  // also restores lock_timeout when it ends
    pg::execute("SET LOCAL lock_timeout = " + std::to_string(wait_ms));
    const RepeatedDeadlockCheck check;
    lock_each(relations);
  });
}

// Raises, without waiting, if a holder is unlikely to end within the wait.
void require_no_long_transaction(Attempts& past, std::vector<Holder> holders) {
  std::erase_if(holders, [](const Holder& holder) { return holder.is_cancellable; });
  if (past.long_transactions.empty()) return;
  if (const auto still_open = only_those_in(past.long_transactions, holders); !still_open.empty()) {
    throw blocked_by(still_open);
  }
  past.wait_ms = std::min(past.wait_ms * kWaitFactor, kLongestWaitMs);
  std::erase_if(holders, [&](const Holder& holder) { return holder.age_ms <= past.wait_ms; });
  past.long_transactions = transactions_of(holders);
  if (!holders.empty()) throw blocked_by(holders);
}

void lock_as_worker(std::vector<Oid> relations) {
  assert(MyBgworkerEntry != nullptr && !relations.empty());
  [[maybe_unused]] static const bool is_registered = pg::call([] {
    RegisterXactCallback(forget_granted, nullptr);
    return true;
  });
  Attempts& past = attempts[relations.back()];
  const std::vector<Holder> holders = holders_of(relations);
  require_no_long_transaction(past, holders);
  if (past.reversed) std::ranges::reverse(relations);
  try {
    wait_for_locks(relations, past.wait_ms);
    past.granted = true;
  } catch (const pg::Error& error) {
    if (error.sqlstate == ERRCODE_T_R_DEADLOCK_DETECTED) past.reversed = !past.reversed;
    if (error.sqlstate != ERRCODE_LOCK_NOT_AVAILABLE) throw;
    std::vector<Holder> blockers = holders_of(relations);
    std::erase_if(blockers, [&](const Holder& holder) {
      return holder.age_ms < past.wait_ms && std::ranges::count(holders, holder.transaction, &Holder::transaction) == 0;
    });
    if (blockers.empty()) throw;
    past.long_transactions = transactions_of(blockers);
    throw blocked_by(blockers);
  }
}

}  // namespace

void lock_exclusively(const std::vector<Oid>& relations) {
  if (std::ranges::all_of(relations, is_locked)) return;
  if (MyBgworkerEntry == nullptr) return lock_each(relations);
  lock_as_worker(relations);
}

void lock_with_views(Oid table) {
  if (is_locked(table)) return;
  std::vector<Oid> relations;
  // Materialized views are left out: their readers do not touch the table. The limit on the depth ends a cycle of
  // views, which CREATE OR REPLACE can make.
  for (const auto& row : catalog::query(R"(
      WITH RECURSIVE above (relation, depth) AS (
        SELECT $1::oid, 0 UNION SELECT relid::oid, -level FROM pg_partition_tree($1::oid)
        UNION
        SELECT ev_class, greatest(depth, 0) + 1
        FROM above JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = relation
                   JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid
                   JOIN pg_class c ON c.oid = ev_class
        WHERE ev_class <> relation AND relkind = 'v' AND depth < 100)
      SELECT relation FROM above GROUP BY relation ORDER BY max(depth) DESC, relation)",
                                        {table})) {
    relations.push_back(row.oid(0));
  }
  lock_exclusively(relations);
}

void lock_for_ddl(Oid table) {
  lock_with_views(table);
  if (const auto undone = catalog::undo_preparation(table)) {
    catalog::log_event(
        undone->source, table, catalog::EventKind::kSchema,
        "the target is altered, so it is no longer prepared for the cut-over; run prepare_cutover again");
  }
}

void lock_shards(Oid target) {
  pg::call([&] { LockDatabaseObject(RelationRelationId, target, 0, ExclusiveLock); });
}

}  // namespace cdc::setup
