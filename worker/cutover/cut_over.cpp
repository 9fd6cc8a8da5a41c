// Whatever fails, the transaction rolls back to a mirror that the worker goes on writing.
#include "worker/cutover/cut_over.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/connection_options.h"
#include "worker/cutover/apply.h"
#include "worker/cutover/assess.h"
#include "worker/inspect/wait_for.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/role.h"
#include "worker/pg/transaction.h"
#include "worker/precheck/change_log.h"
#include "worker/setup/locks.h"
#include "worker/setup/sources.h"
#include "worker/source/server.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/xact.h>
#include <tcop/utility.h>
#include <utils/timestamp.h>
}

namespace cdc::cutover {
namespace {

constexpr std::size_t kMostNamed = 10;

// MySQL has written more, or the worker has more to do, since it was waited for.
struct FellBehind {};

std::string see_plan(const catalog::Source& source, const char* status) {
  return "SELECT * FROM mysql_cdc.plan_cutover(" + pg::quote_text(source.name) + ") WHERE status = '" + status + "';";
}

void require_read_only(const catalog::Source& source, source::Connection& connection) {
  const std::string value = source::global_variable(connection, "read_only").value_or("OFF");
  if (value != "OFF" && value != "0") return;
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "the server of source \"" + source.name + "\" is not read_only",
                  "What the application wrote to MySQL after the cut-over would be lost.",
                  "Stop the application's writes, and run on MySQL: SET GLOBAL read_only = ON;");
}

void require_no_prepared_xa(const catalog::Source& source) {
  const auto rows = catalog::query("SELECT xid FROM mysql_cdc.xa_prepared WHERE source_id = $1 LIMIT 1", {source.id});
  if (rows.empty()) return;
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "source \"" + source.name + "\" has a prepared XA transaction",
                  "The rows of " + rows[0].text(0) + " would be lost if it were committed after the cut-over.",
                  "Find it with XA RECOVER on MySQL, and commit it or roll it back.");
}

// read_only does not stop an administrator, or replication into the server.
void require_caught_up(const catalog::Source& source, source::Connection& connection) {
  const source::Checkpoint stored = catalog::load_checkpoint(source.id);
  const pg::Record work = catalog::query(R"(
      SELECT count(*) > 0, bool_or(NOT dropped AND (failure IS NOT NULL OR syncs_asked > syncs_done
                                                    OR EXISTS (SELECT FROM mysql_cdc.sync_pending k WHERE k.mapping_id = m.id)))
      FROM mysql_cdc.mapping m JOIN mysql_cdc.mapping_progress ON mapping_id = m.id WHERE source_id = $1)",
                                         {source.id})[0];
  if (!work.boolean(0)) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "source \"" + source.name + "\" has no tables to cut over", {},
                    "Map them with mysql_cdc.add_database() first.");
  }
  if (work.boolean(1) || stored.server != connection.identity() || stored.position < source::binlog_end(connection)) {
    throw FellBehind{};
  }
}

void require_nothing_blocked(const Plan& plan) {
  std::size_t count = 0;
  std::string names, detail;
  for (const Item& item : plan.items) {
    if (item.status != Status::kBlocked || item.is_skipped || ++count > kMostNamed) continue;
    names += (names.empty() ? "" : ", ") + item.name;
    detail += (detail.empty() ? "" : "\n") + item.name + (item.table == nullptr ? "" : " on " + item.table->name) +
              ": " + item.detail;
  }
  if (count == 0) return;
  if (count > kMostNamed) names += " and " + std::to_string(count - kMostNamed) + " more";
  throw pg::Error(
      ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "the cut-over is blocked by " + names, detail,
      "Mend the rows in MySQL, or leave these out with skip. To list them, run: " + see_plan(plan.source, "blocked"));
}

// Returns how many items are manual.
std::ptrdiff_t finish(const std::string& source_name, source::Connection& connection, TimestampTz deadline,
                      const std::vector<std::string>& skip) {
  const pg::AsRole caller(pg::current_role());
  const auto limit_lock_wait = [&] {
    const std::int64_t left = std::clamp<std::int64_t>((deadline - pg::now()) / 1000, 1000, PG_INT32_MAX);
    pg::execute("SET LOCAL lock_timeout = " + std::to_string(left));
  };
  limit_lock_wait();
  const catalog::Source source = catalog::configure_source(source_name);
  require_caught_up(source, connection);
  require_no_prepared_xa(source);
  for (const catalog::Mapping& mapping : catalog::source_mappings(source.id)) {
    if (mapping.target == 0) continue;
    limit_lock_wait();
    setup::lock_with_views(mapping.target);
  }
  precheck::flush_change_log();

  Plan plan(source, connection);
  plan.create_folds();
  plan.skip(skip);
  assess(plan);
  require_nothing_blocked(plan);
  apply_plan(plan);

  require_read_only(source, connection);
  require_caught_up(source, connection);
  setup::remove_source(source_name);
  return std::ranges::count(plan.items, Status::kManual, &Item::status);
}

}  // namespace

void cut_over(const std::string& source_name, TimestampTz deadline, const std::vector<std::string>& skip) {
  pg::call([] { PreventCommandIfReadOnly("cut_over()"); });
  const catalog::Source source = catalog::require_source(source_name);
  if (IsolationUsesXactSnapshot()) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "cut_over() needs the isolation level READ COMMITTED",
                    "It must see the rows that arrive while it waits.",
                    "Call it after: BEGIN ISOLATION LEVEL READ COMMITTED;");
  }
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  for (;;) {
    require_read_only(source, connection);
    inspect::wait_for(source, deadline);
    std::string obstacle, hint;
    try {
      std::ptrdiff_t manual = 0;
      pg::subtransaction([&] { manual = finish(source_name, connection, deadline, skip); });
      if (manual > 0)
        pg::notice("objects that were listed as manual, and are not carried over: " + std::to_string(manual));
      return;
    } catch (const FellBehind&) {
      obstacle = "MySQL's binlog keeps growing, though the server is read_only.";
      hint = "Stop replication into that server, and the accounts that may write in spite of read_only.";
    } catch (const pg::Error& error) {
      if (error.sqlstate != ERRCODE_LOCK_NOT_AVAILABLE && error.sqlstate != ERRCODE_T_R_DEADLOCK_DETECTED) throw;
      obstacle = "Another transaction holds a lock on a target.";
      hint = "Wait for that transaction, or end it. See pg_stat_activity and pg_locks.";
    }
    if (pg::now() >= deadline) {
      throw pg::Error(ERRCODE_QUERY_CANCELED, "timed out cutting over source \"" + source.name + "\"", obstacle, hint);
    }
  }
}

}  // namespace cdc::cutover
