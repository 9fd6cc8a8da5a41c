// This process: its clock, its latch, what it shows in pg_stat_activity, and how it ends.
#pragma once

#include <chrono>
#include <string>

#include "worker/pg/types.h"

namespace cdc::pg {

TimestampTz now();

// Returns when the latch is set or the time has passed, having checked for interrupts. A negative time waits for ever.
void wait_for_latch(std::chrono::milliseconds time);

void report_activity(const std::string& activity, bool idle = false);

// Reloads the configuration after SIGHUP, and flushes statistics that were deferred. It does nothing inside a
// transaction. check_interrupts() and begin() call it.
void process_pending_work();
// Call it after a transaction. PostgreSQL flushes statistics at most once a second; process_pending_work() flushes the
// rest, so that autovacuum sees the last writes of a worker that goes idle.
void report_statistics();

// A FATAL error unwinds nothing, so threads may still be inside a library when exit() tears it down, and a crash then
// would restart the whole cluster. After this call the process skips exit handlers, once PostgreSQL's own have run.
void exit_without_handlers();

}  // namespace cdc::pg
