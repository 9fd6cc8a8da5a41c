// _PG_init: defines the settings, and installs the hooks and the launcher.
#include "extension/utility_hook.h"
#include "worker/catalog/access.h"
#include "worker/process/launcher.h"
#include "worker/shmem/settings.h"
#include "worker/shmem/slots.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/guc.h>

PG_MODULE_MAGIC;
PGDLLEXPORT void _PG_init();
}

namespace {

using cdc::shmem::settings;

// The default is the value that the variable starts with.
void define(const char* name, const char* description, int& value, int least, int most, int unit = 0,
            GucContext context = PGC_SIGHUP) {
  DefineCustomIntVariable(name, description, nullptr, &value, value, least, most, context, unit, nullptr, nullptr,
                          nullptr);
}

void define_settings() {
  define("mysql_cdc.max_sources", "Sets the most sources that can run, in all databases together.",
         settings.max_sources, 1, 1024, 0, PGC_POSTMASTER);
  define("mysql_cdc.chunk_rows", "Sets the most rows that a copy or resync reads from the source at once.",
         settings.chunk_rows, 1, 1000000);
  define("mysql_cdc.copy_rows_per_second", "Limits the rows a second that a source's copies read; 0 is no limit.",
         settings.copy_rows_per_second, 0, PG_INT32_MAX);
  define("mysql_cdc.heartbeat_interval",
         "Sets how often an idle source sends a heartbeat; five missed end the connection.",
         settings.heartbeat_interval, 100, 600000, GUC_UNIT_MS);
  define("mysql_cdc.max_retry_delay", "Sets the longest pause between two attempts after an error.",
         settings.max_retry_delay, 100, 3600000, GUC_UNIT_MS);
  define("mysql_cdc.max_events", "Sets how many events are kept for each source.", settings.max_events, 10, 100000);
  MarkGUCPrefixReserved(cdc::catalog::kExtension);
}

}  // namespace

// Without preloading, the extension can be created, dumped and restored, but no source can run.
void _PG_init() {
  if (!process_shared_preload_libraries_in_progress) return;
  cdc::pg::entry([] {
    cdc::pg::call(define_settings);
    cdc::shmem::request_shared_memory();
    cdc::extension::install_utility_hook();
    if (!IsBinaryUpgrade) cdc::process::register_launcher();
  });
}
