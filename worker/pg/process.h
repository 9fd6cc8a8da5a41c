// This process: its clock, its latch, what it shows in pg_stat_activity, and how it ends.
#pragma once

#include <chrono>
#include <string>

#include "worker/pg/types.h"

namespace cdc::pg {

TimestampTz now();

// Returns when the latch is set or the time has passed, having checked for interrupts. A negative time has no end.
void wait_for_latch(std::chrono::milliseconds time);

void report_activity(const std::string& activity, bool idle = false);

// What a background worker owes between transactions: reading changed settings, and reporting statistics that were
// held back. check_interrupts() and begin() see to it.
void process_pending_work();
void report_statistics();  // after a transaction; at most once a second, and the rest is a chore

// A FATAL error unwinds nothing, so threads may still be inside a library when exit() tears it down, and a crash then
// would restart the whole cluster. After this call the process skips exit handlers, once PostgreSQL's own have run.
void exit_without_handlers();

}  // namespace cdc::pg
