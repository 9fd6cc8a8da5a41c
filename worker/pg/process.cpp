// The process's clock, latch, activity and end.
#include "worker/pg/process.h"

#include <cassert>
#include <cstdio>
#include <cstdlib>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <pgstat.h>
#include <postmaster/interrupt.h>
#include <storage/ipc.h>
#include <storage/latch.h>
#include <utils/guc.h>
#include <utils/timestamp.h>
}

namespace cdc::pg {
namespace {

TimestampTz statistics_due = 0;  // when to flush deferred statistics; 0 if there are none
int exit_code = 0;

}  // namespace

TimestampTz now() { return GetCurrentTimestamp(); }

void wait_for_latch(std::chrono::milliseconds time) {
  const int events = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (time.count() >= 0 ? WL_TIMEOUT : 0);
  call([&] { WaitLatch(MyLatch, events, time.count(), PG_WAIT_EXTENSION); });
  ResetLatch(MyLatch);
  check_interrupts();
}

void report_activity(const std::string& activity, bool idle) {
  call([&] { pgstat_report_activity(idle ? STATE_IDLE : STATE_RUNNING, activity.c_str()); });
}

void process_pending_work() {
  if ((ConfigReloadPending == 0 && statistics_due == 0) || IsTransactionOrTransactionBlock()) return;
  if (ConfigReloadPending != 0) {
    ConfigReloadPending = 0;
    call([] { ProcessConfigFile(PGC_SIGHUP); });
  }
  if (statistics_due != 0 && now() >= statistics_due) {
    statistics_due = 0;
    call([] { pgstat_report_stat(true); });
  }
}

void report_statistics() {
  assert(!IsTransactionOrTransactionBlock());
  if (call([] { return pgstat_report_stat(false); }) == 0) {
    statistics_due = 0;
  } else if (statistics_due == 0) {
    statistics_due = now() + USECS_PER_SEC;
  }
}

void exit_without_handlers() {
  static bool arranged = false;
  if (arranged) return;
  // The handler that is registered last runs first.
  const pg_on_exit_callback last_handler = [](int code, Datum) {
    exit_code = code;
    std::atexit([] {
      std::fflush(nullptr);
      std::_Exit(exit_code);
    });
  };
  call([&] { on_proc_exit(last_handler, 0); });
  arranged = true;
}

}  // namespace cdc::pg
