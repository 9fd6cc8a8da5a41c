// The entry point of a source's worker. If the process ends while it has its slot, the launcher starts another.
#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <optional>
#include <string>

#include "worker/catalog/access.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/process/run_source.h"
#include "worker/process/startup.h"
#include "worker/shmem/changes.h"
#include "worker/shmem/slots.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <postmaster/bgworker.h>
#include <utils/guc.h>
#include <utils/ps_status.h>
}

namespace cdc::process {
namespace {

// The transaction that adds the source starts its worker before it commits. Until then the source is not visible.
void await_reservation() {
  while (shmem::slot_is_reserved()) pg::wait_for_latch(std::chrono::milliseconds(-1));
}

std::optional<std::string> source_name(catalog::SourceId id) {
  if (!catalog::is_installed()) return std::nullopt;
  const auto rows = catalog::query("SELECT name FROM mysql_cdc.source_config WHERE id = $1", {id});
  return rows.empty() ? std::nullopt : rows.front().optional(0);
}

void show_name(const std::string& source) {
  const std::string name = "mysql_cdc: " + source;
  pg::call([&] {
    SetConfigOption("application_name", name.c_str(), PGC_USERSET, PGC_S_OVERRIDE);
    set_ps_display(source.c_str());
  });
}

// Each batch frees its memory and the next allocates it again. By default glibc would return it to the kernel each
// time, and every page would be faulted in anew.
void keep_freed_memory() {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 12 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

void work(shmem::WorkerId id) {
  keep_freed_memory();
  pg::exit_without_handlers();
  handle_signals();
  if (!shmem::claim_slot(id)) return;
  await_reservation();
  connect_session(id.database);

  std::uint64_t requests = 0;
  do {
    await_reservation();
    requests = shmem::slot_requests();
    pg::begin();
    // A transaction that stops workers after this check finds the process ID in the slot, and sends SIGTERM.
    if (shmem::workers_are_stopped(id.database)) return pg::rollback();
    const std::optional<std::string> name = source_name(id.source);
    pg::commit();
    if (name) {
      show_name(*name);
      run_source(id.source);
    }
  } while (!shmem::give_up_slot(requests));
}

}  // namespace
}  // namespace cdc::process

extern "C" PGDLLEXPORT void cdc_worker_main(Datum /*argument*/) {
  cdc::shmem::WorkerId id;
  memcpy(static_cast<void*>(&id), MyBgworkerEntry->bgw_extra, sizeof id);
  cdc::pg::entry([&] { cdc::process::work(id); });
}
