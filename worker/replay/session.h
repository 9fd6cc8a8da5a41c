// One connection's worth of work for a source, under one configuration: it applies the stream and takes turns with
// sync. Any error, and any change of the configuration, ends it. All that matters is in the catalog, so the next
// session simply begins at the last commit.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "worker/pg/wakeup_event.h"
#include "worker/replay/health.h"
#include "worker/replay/lag_monitor.h"
#include "worker/replay/progress.h"
#include "worker/replay/replay.h"
#include "worker/source/login_check.h"

namespace cdc::replay {

// Ends a session whose configuration is out of date.
struct Reconfigured {};

// Begins a transaction with the source's lock, however long a user's transaction holds that.
void begin_with_lock(catalog::SourceId id);

// What an earlier session's failure asks of the next.
struct RetryState {
  struct Stale {
    schema::TableName table;
    std::string reason;
  };
  std::optional<Stale> stale;  // a definition to read again
  // Up to here, one commit for each source transaction, so that the position comes to rest right before a bad one.
  binlog::Position careful_until;
  int overdue_events = 0;  // see source::OverdueEvent
};

class Session {
 public:
  Session(catalog::Source source, source::Options options, Health& health, Attempt& attempt, RetryState& retry_state,
          catalog::ParsedDefinitions& parsed);

  // Returns when it has paused the source.
  void run(const source::Checkpoint& stored);

 private:
  void start(const source::Checkpoint& stored);
  void make_missing_targets();
  bool consume();
  std::pair<const source::StreamEvent*, decode::Assembler::Step> take_event();  // null if none has arrived
  bool finish(decode::Transaction& transaction, const source::StreamEvent& last);
  void sync();
  void wait_for_work();
  void halt(const PauseForDdl& halt);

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
  catalog::ParsedDefinitions& parsed_;

  pg::WakeupEvent wakeup_;  // before all that rings it
  std::optional<source::Connection> connection_;
  std::optional<Replay> replay_;
  std::optional<decode::Assembler> assembler_;
  std::optional<source::Stream> stream_;
  std::optional<source::LoginCheck> login_check_;

  Progress progress_{source_.id};
  LagMonitor lag_{health_, progress_};
};

}  // namespace cdc::replay
