// The builder takes no lock on its source, so it delays neither the worker nor a call that configures the source.
#include "worker/upkeep/builder.h"

#include <cassert>
#include <utility>

#include "worker/catalog/access.h"
#include "worker/catalog/jobs.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/shmem/slots.h"
#include "worker/upkeep/run_job.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
#include <utils/memutils.h>
}

namespace cdc::upkeep {
namespace {

BackgroundWorkerHandle* builder_handle = nullptr;

// What stops the worker, such as DROP DATABASE, needs the builder gone too.
void end_builder(int /*code*/, Datum /*argument*/) {
  if (builder_handle != nullptr) TerminateBackgroundWorker(builder_handle);
}

}  // namespace

bool start_builder(catalog::SourceId source) {
  assert(builder_handle == nullptr);
  [[maybe_unused]] static const bool ends_with_worker = pg::call([] {
    on_shmem_exit(end_builder, 0);
    return true;
  });
  BackgroundWorker process{};
  strlcpy(process.bgw_name, "mysql_cdc builder", sizeof process.bgw_name);
  strlcpy(process.bgw_type, "mysql_cdc builder", sizeof process.bgw_type);
  strlcpy(process.bgw_library_name, catalog::kExtension, sizeof process.bgw_library_name);
  strlcpy(process.bgw_function_name, "cdc_builder_main", sizeof process.bgw_function_name);
  process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  process.bgw_start_time = BgWorkerStart_RecoveryFinished;
  process.bgw_restart_time = BGW_NEVER_RESTART;
  process.bgw_notify_pid = MyProcPid;
  const shmem::WorkerId id{MyDatabaseId, source};
  memcpy(process.bgw_extra, &id, sizeof id);
  const pg::InMemory lasting(TopMemoryContext);
  return pg::call([&] { return RegisterDynamicBackgroundWorker(&process, &builder_handle); });
}

bool is_builder_running() {
  if (builder_handle == nullptr) return false;
  pid_t pid = 0;
  if (GetBackgroundWorkerPid(builder_handle, &pid) != BGWH_STOPPED) return true;
  pfree(std::exchange(builder_handle, nullptr));
  return false;
}

void run_due_jobs(catalog::SourceId source) {
  for (std::int64_t after = 0;;) {
    pg::check_interrupts();
    pg::begin();
    const std::optional<catalog::Job> job = catalog::is_installed() ? catalog::next_job(source, after) : std::nullopt;
    pg::commit();
    if (!job) return;  // the worker starts another builder for the jobs that were put off
    after = job->id;
    if (job->delay.count() == 0) run_job(*job);
  }
}

}  // namespace cdc::upkeep
