// Signals and session settings of the background processes.
#include "worker/process/startup.h"

#include <array>
#include <utility>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <postmaster/bgworker.h>
#include <postmaster/interrupt.h>
#include <tcop/tcopprot.h>
#include <utils/guc.h>
}

namespace cdc::process {
namespace {

constexpr auto kSettings = std::to_array<std::pair<const char*, const char*>>({
    {"session_replication_role", "replica"},
    {"search_path", ""},
    {"role", "none"},
    {"row_security", "on"},
    // So that values and statements mean the same whatever the cluster's settings are.
    {"timezone", "UTC"},
    {"datestyle", "ISO, MDY"},
    {"intervalstyle", "postgres"},
    {"extra_float_digits", "1"},
    {"bytea_output", "hex"},
    {"array_nulls", "on"},
    {"standard_conforming_strings", "on"},
    {"transform_null_equals", "off"},
    {"default_transaction_isolation", "read committed"},
    {"default_transaction_read_only", "off"},
    // Shorter than the default, so that in a deadlock with a user's session the worker is the one that is aborted.
    {"deadlock_timeout", "100ms"},
    {"statement_timeout", "0"},
    {"idle_in_transaction_session_timeout", "0"},
    {"idle_session_timeout", "0"},
    {"exit_on_error", "off"},
    {"jit", "off"},
    {"max_parallel_workers_per_gather", "0"},
});

void set(const char* name, const char* value) { SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE); }

}  // namespace

void handle_signals() {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
}

void connect_session(Oid database) {
  pg::call([&] {
    set("lock_timeout", "500ms");  // connecting waits for a lock too
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
    for (const auto& [name, value] : kSettings) set(name, value);
    if (pg::compat::kHasTransactionTimeout) set("transaction_timeout", "0");
  });
}

}  // namespace cdc::process
