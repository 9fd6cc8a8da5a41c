// The launcher starts a worker for every slot that has none (shmem/slots.h). It is connected to no database, so it
// never blocks DROP DATABASE.
//
// At server start the slots are empty, and a process cannot change its database. So a short-lived scanner process
// ("mysql_cdc scanner" in pg_stat_activity) visits each database once and takes slots for its sources. After that,
// add_source and resume take slots themselves, and the launcher sleeps on its latch.
#include "worker/process/launcher.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <string>

#include "worker/catalog/access.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/process/startup.h"
#include "worker/shmem/changes.h"
#include "worker/shmem/slots.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/heapam.h>
#include <access/tableam.h>
#include <catalog/pg_database.h>
#include <datatype/timestamp.h>
#include <postmaster/bgworker.h>
#include <utils/memutils.h>
}

namespace cdc::process {
namespace {

using std::chrono::milliseconds;

BackgroundWorker describe_process(const char* type, const char* function) {
  BackgroundWorker process{};
  strlcpy(process.bgw_name, type, sizeof process.bgw_name);
  strlcpy(process.bgw_type, type, sizeof process.bgw_type);
  strlcpy(process.bgw_library_name, catalog::kExtension, sizeof process.bgw_library_name);
  strlcpy(process.bgw_function_name, function, sizeof process.bgw_function_name);
  process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  process.bgw_start_time = BgWorkerStart_RecoveryFinished;
  process.bgw_restart_time = BGW_NEVER_RESTART;
  return process;
}

bool start_worker(shmem::WorkerId id) {
  BackgroundWorker process = describe_process("mysql_cdc worker", "cdc_worker_main");
  memcpy(process.bgw_extra, &id, sizeof id);
  return pg::call([&] { return RegisterDynamicBackgroundWorker(&process, nullptr); });
}

// All databases but template0 and its like, and the invalid ones that an interrupted DROP DATABASE has left behind.
std::vector<Oid> list_databases() {
  constexpr int kHalfDropped = -2;  // DATCONNLIMIT_INVALID_DB, which older minor versions do not define
  std::vector<Oid> databases;
  pg::call([&] {
    Relation table = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(table, 0, nullptr);
    while (HeapTuple tuple = heap_getnext(scan, ForwardScanDirection)) {
      const auto* row = reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple));
      if ((row->datallowconn || !row->datistemplate) && row->datconnlimit != kHalfDropped)
        databases.push_back(row->oid);
    }
    table_endscan(scan);
    table_close(table, AccessShareLock);
  });
  return databases;
}

bool database_exists(Oid database) {
  const std::vector<Oid> databases = list_databases();
  return std::find(databases.begin(), databases.end(), database) != databases.end();
}

// Returns the time at which to call it again.
std::optional<TimestampTz> start_due_workers() {
  const shmem::Due due = shmem::take_due_workers();
  for (const shmem::WorkerId id : due.workers) {
    pg::begin();
    if (shmem::workers_are_stopped(id.database)) {
      shmem::postpone_worker(id, nullptr);
    } else if (!database_exists(id.database)) {
      shmem::free_slot(id);
    } else if (!start_worker(id)) {
      const pg::Error cause = shmem::no_worker_slot();
      shmem::postpone_worker(id, &cause);
    }
    pg::commit();
  }
  return due.next;
}

// Runs the scanners one at a time, so that together they take only one of max_worker_processes.
class DatabaseScanner {
 public:
  DatabaseScanner() {
    pg::begin();
    for (const Oid database : list_databases()) waiting_[database] = {};
    pg::commit();
  }

  // Returns the time at which to call it again. A scanner's exit sets the latch too.
  std::optional<TimestampTz> advance() {
    if (handle_ != nullptr) {
      pid_t pid = 0;
      if (GetBackgroundWorkerPid(handle_, &pid) != BGWH_STOPPED) return std::nullopt;
      pfree(std::exchange(handle_, nullptr));
      conclude(shmem::take_scanned(database_));
    }
    while (!waiting_.empty()) {
      const auto next = std::min_element(waiting_.begin(), waiting_.end(),
                                         [](const auto& a, const auto& b) { return a.second.at < b.second.at; });
      if (next->second.at > pg::now()) return next->second.at;
      database_ = next->first;
      if (start_scanner()) return std::nullopt;
      pg::log("mysql_cdc cannot look for sources: no background worker slot is free; raise max_worker_processes");
      conclude(false);
    }
    shmem::note_all_scanned();
    return std::nullopt;
  }

 private:
  struct Attempt {
    TimestampTz at = 0;
    TimestampTz delay = USECS_PER_SEC / 4;
  };

  bool start_scanner() {
    BackgroundWorker process = describe_process("mysql_cdc scanner", "cdc_scanner_main");
    process.bgw_main_arg = ObjectIdGetDatum(database_);
    process.bgw_notify_pid = MyProcPid;
    const pg::InMemory lasting(TopMemoryContext);
    return pg::call([&] { return RegisterDynamicBackgroundWorker(&process, &handle_); });
  }

  void conclude(bool succeeded) {
    pg::begin();
    if (succeeded || !database_exists(database_)) {
      waiting_.erase(database_);
    } else {
      Attempt& attempt = waiting_.at(database_);
      attempt.at = pg::now() + attempt.delay;
      attempt.delay = std::min(attempt.delay * 2, USECS_PER_MINUTE);
    }
    pg::commit();
  }

  std::map<Oid, Attempt> waiting_;
  BackgroundWorkerHandle* handle_ = nullptr;
  Oid database_ = 0;
};

[[noreturn]] void launch() {
  handle_signals();
  connect_session(InvalidOid);
  shmem::become_launcher();
  DatabaseScanner scanner;
  while (true) {
    // Scanners first, or workers could take the last background worker slot before all databases are scanned.
    const TimestampTz scan_at = scanner.advance().value_or(DT_NOEND);
    const TimestampTz next = std::min(scan_at, start_due_workers().value_or(DT_NOEND));
    pg::wait_for_latch(milliseconds(next == DT_NOEND ? -1 : std::max<TimestampTz>(next - pg::now(), 0) / 1000 + 1));
  }
}

void scan_database(Oid database) {
  handle_signals();
  connect_session(database);
  pg::begin();
  for (const catalog::SourceId id : catalog::sources_at_home()) {
    if (shmem::take_slot({database, id}, false) == shmem::Taken::kNoneFree) {
      pg::log("mysql_cdc cannot start a source: " + pg::describe(shmem::no_status_slot()));
    }
  }
  pg::commit();
  shmem::note_scanned(database);
}

}  // namespace

void register_launcher() {
  BackgroundWorker process = describe_process("mysql_cdc launcher", "cdc_launcher_main");
  process.bgw_restart_time = 1;
  pg::call([&] { RegisterBackgroundWorker(&process); });
}

void require_worker(catalog::SourceId id) {
  if (!shmem::is_preloaded()) throw shmem::not_preloaded();
  // Starting the worker now is the only way to learn whether max_worker_processes has room for it. Retry briefly, since
  // a scanner or the worker of a source that was just removed may be about to exit.
  const TimestampTz deadline = pg::now() + 2 * USECS_PER_SEC;
  const shmem::WorkerId worker{MyDatabaseId, id};
  while (true) {
    const shmem::Taken taken = shmem::reserve_slot(id);
    if (taken == shmem::Taken::kExisting || (taken == shmem::Taken::kNew && start_worker(worker))) return;
    shmem::free_slot(worker);
    if (pg::now() > deadline) throw taken == shmem::Taken::kNew ? shmem::no_worker_slot() : shmem::no_status_slot();
    pg::wait_for_latch(milliseconds(20));
  }
}

}  // namespace cdc::process

extern "C" {

PGDLLEXPORT void cdc_launcher_main(Datum /*argument*/) {
  cdc::pg::entry([] { cdc::process::launch(); });
}

PGDLLEXPORT void cdc_scanner_main(Datum database) {
  cdc::pg::entry([&] { cdc::process::scan_database(DatumGetObjectId(database)); });
}
}
