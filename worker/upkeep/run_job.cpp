// A job is read again once its table is locked, and its row is deleted in the transaction that completes its work. So
// it is done once, and not at all if it has been removed.
#include "worker/upkeep/run_job.h"

#include <algorithm>
#include <cassert>
#include <functional>

#include "worker/catalog/events.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/precheck/checks.h"
#include "worker/shmem/settings.h"
#include "worker/store/size_limits.h"
#include "worker/upkeep/concurrent_index.h"
#include "worker/upkeep/index_statement.h"
#include "worker/upkeep/job_lock.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_class.h>
#include <storage/lmgr.h>
#include <utils/lsyscache.h>
}

namespace cdc::upkeep {
namespace {

using catalog::Job;
using catalog::JobKind;
using std::chrono::milliseconds;

constexpr std::int64_t kLargestQuickTable = 2 << 20;  // bytes
constexpr milliseconds kFirstJobDelay{50};
// After an error such as a full disk, where each attempt is costly.
constexpr milliseconds kLongestJobDelay{300'000};

bool builds_index(const Job& job) { return job.kind == JobKind::kIndex || job.kind == JobKind::kUniqueIndex; }

char kind_of_relation(Oid relation) {
  return pg::call([&] { return get_rel_relkind(relation); });
}

std::string job_sql(const Job& job) {
  if (job.kind == JobKind::kAnalyze) return "ANALYZE " + pg::relation_name(job.target);
  if (job.kind == JobKind::kCheckRows) return "the cut-over's checks of " + pg::relation_name(job.target);
  if (job.kind == JobKind::kAlterTable) return "ALTER TABLE " + pg::relation_name(job.target) + " " + job.definition;
  return create_index_sql(job.target, job.name, job.definition, job.kind == JobKind::kUniqueIndex);
}

void execute_job(const Job& job) {
  const std::string sql = job_sql(job);
  pg::report_activity(sql);
  if (job.kind == JobKind::kCheckRows) return precheck::scan_target(job.target);
  const pg::AsRole owner(pg::relation_owner(job.target));
  pg::execute(sql);
}

void commit_unless_removed(const Job& job) { catalog::finish_job(job.id) ? pg::commit() : pg::rollback(); }

// A lock that was not granted, or a job that gave way or was cancelled.
bool is_contention(const pg::Error& error) {
  return error.sqlstate == ERRCODE_LOCK_NOT_AVAILABLE || error.sqlstate == ERRCODE_QUERY_CANCELED ||
         error.sqlstate == ERRCODE_T_R_DEADLOCK_DETECTED;
}

void record_job_error(const Job& job, const pg::Error& error) {
  if (kind_of_relation(job.target) == '\0') return catalog::remove_job(job.target, job.name);
  if (!job.fallback.empty() && store::is_index_entry_too_big(error)) return catalog::use_fallback(job.id);
  const std::string text = pg::describe(error);
  if (pg::is_transient(error) || !job.failure.empty()) {
    const milliseconds longest =
        is_contention(error) ? milliseconds(shmem::settings.max_retry_delay) : kLongestJobDelay;
    catalog::postpone_job(job.id, std::min(kFirstJobDelay * (1 << std::min(job.attempts, 16)), longest));
    if (is_contention(error)) return;
  } else if (!catalog::fail_job(job.id, text)) {
    return;
  }
  catalog::log_event(job.source, job.target, catalog::EventKind::kError, "could not run " + job_sql(job) + ": " + text);
}

void attempt_job(const Job& job, const std::function<void()>& body) {
  assert(!pg::in_transaction());
  try {
    body();
  } catch (const pg::Error& error) {
    pg::rollback();
    try {
      begin_impatiently();
      record_job_error(job, error);
      pg::commit();
    } catch (const pg::Error& second) {
      pg::rollback();
      if (!is_contention(second)) pg::log("mysql_cdc cannot record the error of a job: " + pg::describe(second));
      pg::wait_for_latch(kFirstJobDelay);  // the job is due again at once
      catalog::hint_at_upkeep();
    }
  }
  unlock_after_job();
}

// A plain CREATE INDEX reads the table once, and a concurrent one twice, but a plain one blocks writers. So it is tried
// first, and given up for a concurrent one when the first writer comes.
enum class Build { kPlain, kConcurrent };

void run_with_lock(const Job& listed, Build build) {
  begin_impatiently();
  LOCK* lock = lock_for_job(listed.target);
  const std::optional<Job> job = catalog::job_if_next(listed.id);
  if (!job) return pg::rollback();
  if (!job->unfinished.empty()) {
    catalog::drop_unfinished(*job);
    catalog::note_unfinished(job->id, {});
    pg::commit();
    begin_impatiently();
  }
  if (!job->failure.empty()) return pg::rollback();
  if (build == Build::kConcurrent) {
    pg::report_activity(job_sql(*job));
    if (!build_concurrently(*job, lock)) return pg::rollback();
  } else {
    if (builds_index(*job) && !pg::call([&] { return ConditionalLockRelationOid(job->target, ShareLock); })) {
      throw pg::Error(ERRCODE_LOCK_NOT_AVAILABLE, "the table is being written");
    }
    const GiveWay give_way(lock);
    execute_job(*job);
  }
  commit_unless_removed(*job);
}

}  // namespace

bool run_if_quick(const Job& job) {
  bool is_quick = true;
  attempt_job(job, [&] {
    begin_impatiently();
    is_quick = job.unfinished.empty() && pg::call([&] { return ConditionalLockRelationOid(job.target, ShareLock); }) &&
               kind_of_relation(job.target) != RELKIND_PARTITIONED_TABLE &&
               pg::query("SELECT pg_table_size($1::oid)", {job.target})[0].integer(0) <= kLargestQuickTable;
    if (!is_quick || !catalog::job_if_next(job.id)) return pg::commit();
    execute_job(job);
    commit_unless_removed(job);
  });
  return is_quick;
}

void run_job(const Job& job) {
  attempt_job(job, [&] {
    try {
      run_with_lock(job, Build::kPlain);
    } catch (const pg::Error& error) {
      if (!builds_index(job) || !is_contention(error)) throw;
      pg::rollback();
      run_with_lock(job, Build::kConcurrent);
    }
  });
}

}  // namespace cdc::upkeep
