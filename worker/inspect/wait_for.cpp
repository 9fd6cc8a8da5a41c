// Asks the source where its binlog ends, waits until the stored position is there, and then waits for the repairs
// (copies, resyncs and refetches) that are outstanding, and last for the indexes and other jobs that follow them.
//
// One repair can request another, so this repeats while any are left. But a busy source can cause new ones for ever. So
// while the position advances, each mapping is waited for only a few times: a chain of repairs is followed through any
// number of tables, but a table that keeps needing them is given up on.
#include "worker/inspect/wait_for.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "worker/catalog/access.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/preparation.h"
#include "worker/catalog/queries.h"
#include "worker/catalog/status.h"
#include "worker/catalog/tracked.h"
#include "worker/catalog/upkeep.h"
#include "worker/catalog/usage.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/shmem/changes.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xlog.h>
#include <utils/fmgrprotos.h>
#include <utils/timestamp.h>
}

namespace cdc::inspect {
namespace {

using shmem::State;
using std::chrono::milliseconds;

struct Goal {
  std::string server;
  binlog::Position end;
  // Set if the stored position is at or past `end` but belongs to a binlog that was reset. It must not count as
  // reached.
  std::optional<source::Checkpoint> broken;
};

// A cycle of foreign keys needs up to three scans of a table, and another may have been running already.
constexpr int kMostWaitsPerMapping = 4;

// What one mapping had outstanding at some moment.
struct Repair {
  std::int64_t mapping = 0;
  std::int64_t scan = 0;     // the number of the last scan requested; 0 if all have ended
  std::int64_t refetch = 0;  // the last id in sync_pending; 0 if there is none
};

class Waiter {
 public:
  Waiter(catalog::Source source, TimestampTz deadline) : source_(std::move(source)), deadline_(deadline) {}

  void wait() {
    if (catalog::is_locked_for_configuration(source_.id) || shmem::workers_are_stopped_here()) {
      give_up("is being set up by this transaction", "The worker sees a change once it is committed: COMMIT first.");
    }
    check_state();
    const Goal goal = read_goal();
    until("the position to reach " + binlog::to_string(goal.end), [&] { return has_reached(goal); });
    wait_for_repairs();
    wait_for_upkeep();
    wait_for_queries();
    wait_for_prechecks();
  }

 private:
  std::string state_detail() const {
    std::string detail = "The source is " + std::string(shmem::to_string(status_.state)) + ".";
    if (!status_.last_error.empty()) detail += " Its last error: " + status_.last_error;
    return detail;
  }

  [[noreturn]] void give_up(const std::string& why, const std::string& hint, const std::string& detail = {}) const {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "source \"" + source_.name + "\" " + why, detail, hint);
  }

  void require_time(const std::string& subject) const {
    if (pg::now() < deadline_) return;
    throw pg::Error(ERRCODE_QUERY_CANCELED, "timed out waiting for source \"" + source_.name + "\"",
                    "It was waiting for " + subject + ". " + state_detail(),
                    "Look at mysql_cdc.sources and mysql_cdc.tables, or give a longer timeout.");
  }

  // Reads the state, and raises where waiting cannot help.
  void check_state() {
    const std::optional<catalog::Source> current = catalog::find_source(source_.id);
    if (!current) give_up("has been removed", {});
    source_ = *current;
    status_ = catalog::observe(source_);
    const std::string name = pg::quote_text(source_.name);
    if (status_.state == State::kPaused) {
      give_up("is paused", "Run: SELECT mysql_cdc.resume(" + name + ");", state_detail());
    }
    if (status_.state == State::kFailed) {
      give_up("has failed", "Run: SELECT * FROM mysql_cdc.diagnose(" + name + ");", state_detail());
    }
    if (status_.pid != 0 && pg::now() >= next_lock_check_) require_not_blocking();
    require_no_failed_table();
    require_no_failed_query();
  }

  void require_no_failed_table() const {
    const auto failed = catalog::query(
        "SELECT source_table, failure FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id"
        " WHERE source_id = $1 AND failure IS NOT NULL ORDER BY id LIMIT 1",
        {source_.id});
    if (failed.empty()) return;
    give_up("has the failed table " + failed.front().text(0),
            "Mend the cause and call mysql_cdc.resync(), or remove the mapping.", failed.front().text(1));
  }

  void require_no_failed_query() const {
    const auto failed = catalog::query(
        "SELECT target, failure FROM mysql_cdc.continuous_query WHERE source_id = $1 AND failure IS NOT NULL"
        " ORDER BY id LIMIT 1",
        {source_.id});
    if (failed.empty()) return;
    give_up("has the failed query " + failed.front().text(0),
            "Mend the cause and call mysql_cdc.resync(), or call mysql_cdc.remove_query().", failed.front().text(1));
  }

  // Called at most ten times a second, since pg_blocking_pids() briefly locks the whole lock table.
  void require_not_blocking() {
    next_lock_check_ = pg::now() + USECS_PER_SEC / 10;
    if (!catalog::query("SELECT pg_backend_pid() = ANY (pg_blocking_pids($1))", {status_.pid}).at(0).boolean(0)) return;
    give_up("is blocked by this transaction", "End the transaction first.",
            "The worker waits for a lock that the transaction holds.");
  }

  template <typename F>
  void until(const std::string& subject, F is_done) {
    pg::Memory memory{"mysql_cdc wait_for poll"};
    const pg::InMemory in_round(memory.get());
    for (int round = 0;; ++round) {
      // A failure can come with the same commit as the position, so the state is read after it.
      const bool done = is_done();
      check_state();
      if (done) return;
      require_time(subject);
      pg::wait_for_latch(milliseconds(std::min(1 + round / 2, 25)));
      memory.reset();
    }
  }

  Goal ask_server() {
    const source::Checkpoint stored = catalog::load_checkpoint(source_.id);
    // Even a timeout of zero leaves time to ask.
    const TimestampTz earliest_end = pg::now() + USECS_PER_SEC;
    source::Connection connection(catalog::connection_options(source_), [&] {
      pg::check_interrupts();
      if (pg::now() > earliest_end) require_time("the server to answer");
    });
    Goal goal{source::describe(connection).identity, source::binlog_end(connection), std::nullopt};
    if (stored.server == goal.server && stored.position >= goal.end &&
        source::continuity(connection, stored).kind == source::Continuity::Kind::kBroken) {
      goal.broken = stored;
    }
    return goal;
  }

  Goal read_goal() {
    while (true) {
      try {
        return ask_server();
      } catch (const source::Error& error) {
        if (!error.retryable()) throw;
        check_state();
        require_time(std::string("a connection (") + error.what() + ")");
      }
      pg::wait_for_latch(milliseconds(200));
    }
  }

  bool has_reached(const Goal& goal) const {
    // Until the worker has read the current configuration, it may have more resyncs to request. A standby has no
    // worker.
    if (!RecoveryInProgress() && (status_.state == State::kStarting || source_.accept_new_server)) return false;
    const source::Checkpoint stored = catalog::load_checkpoint(source_.id);
    const bool is_there = stored.server == goal.server && stored.position >= goal.end && stored != goal.broken;
    if (is_there && (status_.state == State::kStreaming || RecoveryInProgress())) return true;
    const bool has_work = catalog::query(
                              "SELECT EXISTS (SELECT FROM mysql_cdc.mapping WHERE source_id = $1)"
                              " OR EXISTS (SELECT FROM mysql_cdc.rule WHERE source_id = $1)",
                              {source_.id})
                              .at(0)
                              .boolean(0);
    // The position of a source with no mapping or rule never advances.
    return has_work ? is_there : status_.state == State::kStreaming && !goal.broken;
  }

  void wait_for_repairs() {
    // Counted by mapping, and separately for scans and refetches, so that refetches do not use up the waits for scans.
    std::map<std::pair<std::int64_t, bool>, int> waits;
    for (;;) {
      const binlog::Position position = catalog::load_checkpoint(source_.id).position;
      std::vector<Repair> repairs = read_repairs();
      const auto count = [&](const Repair& repair) -> int& { return waits[{repair.mapping, repair.scan != 0}]; };
      std::erase_if(repairs, [&](const Repair& repair) { return count(repair) >= kMostWaitsPerMapping; });
      if (repairs.empty()) break;
      until("a copy or resync to end", [&] { return have_ended(repairs); });
      if (catalog::load_checkpoint(source_.id).position == position) continue;
      for (const Repair& repair : repairs) ++count(repair);
    }
    until("the rows of a dropped table to be marked", [&] { return !has_marks_due(); });
  }

  // A review makes jobs, so those are noted after it. What later DDL asks for is not waited for.
  void wait_for_upkeep() {
    std::vector<int> due = catalog::mappings_with_upkeep_due(source_.id);
    until("the indexes and comments of a target to be changed", [&] {
      const std::vector<int> still_due = due.empty() ? due : catalog::mappings_with_upkeep_due(source_.id);
      std::erase_if(due, [&](int id) { return !std::ranges::binary_search(still_due, id); });
      return due.empty();
    });
    const std::int64_t last = catalog::last_open_job(source_.id);
    if (last == 0) return;
    until("an index to be built, or a table to be checked or analyzed", [&] {
      const std::int64_t first = catalog::first_open_job(source_.id);
      return first == 0 || first > last;
    });
  }

  // After prepare_cutover, the worker moves the marked rows that the scans have found, and checks those that change.
  void wait_for_prechecks() {
    const std::int64_t last = catalog::last_unchecked(source_.id);
    if (last == 0) return;
    until("rows to be checked for the cut-over", [&] {
      const std::int64_t first = catalog::first_unchecked(source_.id);
      return first == 0 || first > last;
    });
  }

  // The builds that later writes ask for are not waited for.
  void wait_for_queries() {
    std::int64_t last = 0;
    for (const catalog::BuildRequest& request : catalog::build_requests(source_.id))
      last = std::max(last, request.newest);
    if (last == 0) return;
    until("a continuous query to be built", [&] {
      return std::ranges::all_of(catalog::build_requests(source_.id),
                                 [&](const catalog::BuildRequest& request) { return request.oldest > last; });
    });
  }

  std::vector<Repair> read_repairs() const {
    std::vector<Repair> repairs;
    for (const pg::Record& row : catalog::query(R"(
        SELECT m.id, CASE WHEN p.syncs_asked > p.syncs_done THEN p.syncs_asked END, k.id
        FROM mysql_cdc.mapping m JOIN mysql_cdc.mapping_progress p ON p.mapping_id = m.id
        LEFT JOIN (SELECT mapping_id, max(id) FROM mysql_cdc.sync_pending GROUP BY 1) k (mapping_id, id)
          ON k.mapping_id = m.id
        WHERE m.source_id = $1 AND NOT p.dropped AND (p.syncs_asked > p.syncs_done OR k.id IS NOT NULL))",
                                                {source_.id})) {
      repairs.push_back({row.integer(0), row.integer(1), row.integer(2)});
    }
    return repairs;
  }

  static bool have_ended(const std::vector<Repair>& repairs) {
    std::vector<std::string> mappings, scans, refetch;
    for (const Repair& repair : repairs) {
      mappings.push_back(std::to_string(repair.mapping));
      scans.push_back(std::to_string(repair.scan));
      refetch.push_back(std::to_string(repair.refetch));
    }
    return catalog::query(R"(
        SELECT FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) asked (mapping_id, scan, refetch)
        JOIN mysql_cdc.mapping_progress p USING (mapping_id)
        WHERE NOT p.dropped AND (p.syncs_done < asked.scan OR EXISTS (
          SELECT FROM mysql_cdc.sync_pending k WHERE k.mapping_id = p.mapping_id AND k.id <= asked.refetch))
        LIMIT 1)",
                          {mappings, scans, refetch})
        .empty();
  }

  // Whether rows of a dropped table are still to be soft-deleted. The worker does that when a session starts, if it has
  // the table's last definition.
  bool has_marks_due() const {
    return std::ranges::any_of(catalog::dropped_with_marks_due(source_.id), [&](const catalog::Mapping& mapping) {
      return catalog::find_tracked(source_.id, mapping.table).has_value();
    });
  }

  catalog::Source source_;
  shmem::Status status_;
  TimestampTz deadline_;
  TimestampTz next_lock_check_ = 0;
};

}  // namespace

TimestampTz deadline_after(Datum timeout) {
  const TimestampTz now = pg::now();
  const TimestampTz deadline = pg::call([&] {
    return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now), timeout));
  });
  if (deadline < now) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "timeout must not be negative", {},
                    "Give a time such as '30 seconds'.");
  }
  return deadline;
}

void wait_for(const catalog::Source& source, TimestampTz deadline) { Waiter(source, deadline).wait(); }

}  // namespace cdc::inspect
