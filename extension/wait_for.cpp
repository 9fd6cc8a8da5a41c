// wait_for: asks the source where its binlog ends, waits until the stored position is there, and then for the repairs
// that had been asked for by then. A repair can end by asking for another, so those are waited for too. Later ones are
// not, or a busy source could keep the caller for ever.
#include <algorithm>
#include <chrono>
#include <string>

#include "extension/call.h"
#include "worker/catalog/access.h"
#include "worker/catalog/changes.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/status.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xlog.h>
#include <utils/fmgrprotos.h>
#include <utils/timestamp.h>
}

namespace cdc::extension {
namespace {

using catalog::State;
using std::chrono::milliseconds;

struct Goal {
  std::string server;
  binlog::Position end;
  // A stored position that the server does not continue. It looks far enough, and is not.
  std::optional<source::Checkpoint> broken;
};

// For each mapping the last pass asked for, as two arrays, and the last pending row of any.
struct Repairs {
  std::string mappings, passes;
  std::int64_t pending = 0;
};

class Waiter {
 public:
  Waiter(catalog::Source source, TimestampTz deadline) : source_(std::move(source)), deadline_(deadline) {}

  void wait() {
    if (catalog::is_locked_for_configuration(source_.id) || catalog::workers_are_stopped_here()) {
      give_up("is being set up by this transaction", "The worker sees a change once it is committed: COMMIT first.");
    }
    look();
    const Goal goal = read_goal();
    until("the position to reach " + binlog::to_string(goal.end), [&] { return has_reached(goal); });
    for (int generation = 0; generation < 2; ++generation) {
      const Repairs repairs = read_repairs();
      until("a copy or resync to end", [&] { return has_ended(repairs); });
    }
  }

 private:
  std::string state_detail() const {
    std::string detail = "The source is " + std::string(catalog::to_string(status_.state)) + ".";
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
  void look() {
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

  // Not at every look, since it stalls the whole lock table for a moment.
  void require_not_blocking() {
    next_lock_check_ = pg::now() + USECS_PER_SEC / 10;
    if (!catalog::query("SELECT pg_backend_pid() = ANY (pg_blocking_pids($1))", {status_.pid}).at(0).boolean(0)) return;
    give_up("is blocked by this transaction", "End the transaction first.",
            "The worker waits for a lock that the transaction holds.");
  }

  template <typename F>
  void until(const std::string& subject, F is_done) {
    pg::Memory memory;
    const pg::InMemory in_round(memory.get());
    for (int round = 0;; ++round) {
      // A failure can come with the same commit as the position, so the state is read after it.
      const bool done = is_done();
      look();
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
        look();
        require_time(std::string("a connection (") + error.what() + ")");
      }
      pg::wait_for_latch(milliseconds(200));
    }
  }

  bool has_reached(const Goal& goal) const {
    // Until the worker has taken up the configuration, it may have more to ask of sync. A standby has no worker.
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
    // A source with nothing to follow stays at its start.
    return has_work ? is_there : status_.state == State::kStreaming && !goal.broken;
  }

  Repairs read_repairs() const {
    const pg::Record row =
        catalog::query(
            "SELECT coalesce(array_agg(id), '{}'), coalesce(array_agg(syncs_asked), '{}'),"
            " (SELECT max(id) FROM mysql_cdc.sync_pending)"
            " FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id WHERE source_id = $1",
            {source_.id})
            .at(0);
    return {row.text(0), row.text(1), row.integer(2)};
  }

  static bool has_ended(const Repairs& repairs) {
    return catalog::
        query("SELECT FROM unnest($1::integer[], $2::bigint[]) asked (mapping_id, pass)"
              " JOIN mysql_cdc.mapping_progress p USING (mapping_id) WHERE NOT p.dropped AND (p.syncs_done < asked.pass"
              " OR EXISTS (SELECT FROM mysql_cdc.sync_pending k WHERE k.mapping_id = p.mapping_id AND k.id <= $3))"
              " LIMIT 1",
              {repairs.mappings, repairs.passes, repairs.pending})
            .empty();
  }

  catalog::Source source_;
  catalog::Status status_;
  TimestampTz deadline_;
  TimestampTz next_lock_check_ = 0;
};

void wait_for(const Call& call) {
  const catalog::Source source = catalog::require_source(call.text("source"));
  const Datum timeout = call.datum("timeout");
  const TimestampTz now = pg::now();
  const TimestampTz deadline = pg::call([&] {
    return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now), timeout));
  });
  if (deadline < now) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "timeout must not be negative", {},
                    "Give a time such as '30 seconds'.");
  }
  Waiter(source, deadline).wait();
}

}  // namespace
}  // namespace cdc::extension

CDC_FUNCTION(cdc_wait_for) { cdc::extension::wait_for(call); }
