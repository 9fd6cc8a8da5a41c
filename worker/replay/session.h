// The worker's main loop for one binlog connection under one configuration: it applies the stream, and takes turns with
// sync. Any error or change of configuration ends the session. All state that matters is in the catalog, so the next
// session starts from the last commit. See README.md.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "worker/pg/wakeup_event.h"
#include "worker/queries/maintainer.h"
#include "worker/replay/health.h"
#include "worker/replay/lag_monitor.h"
#include "worker/replay/progress.h"
#include "worker/replay/replay.h"
#include "worker/source/login_check.h"
#include "worker/upkeep/planner.h"

namespace cdc::replay {

// Thrown to end a session whose configuration is out of date.
struct Reconfigured {};

// Begins a transaction and takes the source's lock, retrying for as long as a user's transaction holds it.
void begin_with_lock(catalog::SourceId id);

// What the next session must do differently because of an earlier one's error.
struct RetryState {
  struct Stale {
    schema::TableName table;
    std::string reason;
  };
  std::optional<Stale> stale;  // a definition to read again
  // Up to here, commit after each source transaction, so that the stored position ends right before the one that fails.
  binlog::Position commit_each_until;
  // The end of a CREATE TABLE ... SELECT whose rows are left to a copy, so that its DDL commits without them.
  binlog::Position copy_rows_of;
  int overdue_events = 0;  // see source::OverdueEvent
};

class Session {
 public:
  Session(catalog::Source source, source::Options options, Health& health, Attempt& attempt, RetryState& retry_state);

  // Returns when it has paused the source.
  void run(const source::Checkpoint& stored);

 private:
  void start(const source::Checkpoint& stored);
  void make_missing_targets();
  bool apply_stream();
  std::pair<const source::StreamEvent*, decode::Assembler::Step> take_event();  // null if none has arrived
  bool apply_transaction(decode::Transaction& transaction, const source::StreamEvent& last);
  void sync();
  void wait_for_work();
  void pause_before(const PauseForDdl& ddl);

  void begin();
  void commit();
  source::Connection& connection();
  void report_status(bool is_drained);
  void report_warning();

  catalog::Source source_;
  source::Options options_;
  Health& health_;
  Attempt& attempt_;
  RetryState& retry_state_;

  pg::WakeupEvent wakeup_;  // declared first, since the threads below notify it until they are destroyed
  std::optional<source::Connection> connection_;
  std::optional<Replay> replay_;
  std::optional<decode::Assembler> assembler_;
  std::optional<source::Stream> stream_;
  std::optional<source::LoginCheck> login_check_;

  queries::Maintainer queries_{source_.id};
  Progress progress_{source_.id};
  LagMonitor lag_{health_, progress_};
  upkeep::Planner upkeep_{source_.id, [this] { begin(); }};
};

}  // namespace cdc::replay
