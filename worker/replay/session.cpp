// One PostgreSQL transaction holds any number of whole source transactions. It commits as soon as the stream's queue is
// empty, or after kLongestBatch under a backlog, and is never open while the worker is idle.
#include "worker/replay/session.h"

#include <algorithm>
#include <cassert>
#include <thread>
#include <utility>

#include "worker/catalog/connection_options.h"
#include "worker/catalog/events.h"
#include "worker/catalog/rules.h"
#include "worker/pg/postgres.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/replay/starting_point.h"
#include "worker/replay/unreadable_tables.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/lost_rows.h"
#include "worker/setup/owned_indexes.h"
#include "worker/setup/replica_identity.h"
#include "worker/setup/route_repair.h"
#include "worker/setup/shadow_tables.h"
#include "worker/shmem/settings.h"
#include "worker/source/continuity.h"

extern "C" {
#include <storage/lock.h>
}

namespace cdc::replay {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using sync::Clock;

constexpr milliseconds kLongestBatch{500};
// A commit costs tens of microseconds for each target that was written. So with many, a batch lasts longer, and
// outlasts short gaps in the stream.
constexpr microseconds kLongerForEachTarget{200};
constexpr microseconds kGapsForEachTarget{10};
constexpr milliseconds kGapStep{1};
constexpr milliseconds kLongestWait{1000};
constexpr int kEventsPerClockReading = 256;
constexpr int kHeartbeatsPerLoginCheck = 10;

// Each target holds a few locks until the commit, and the shared lock table must keep room for other sessions.
std::size_t most_targets_per_commit() { return static_cast<std::size_t>(max_locks_per_xact) * MaxBackends / 6; }

void check_configuration() {
  if (shmem::take_configuration_change()) throw Reconfigured{};
}

}  // namespace

void begin_with_lock(catalog::SourceId id) {
  for (;;) {
    pg::begin();
    try {
      return catalog::lock_for_worker(id);
    } catch (const pg::Error& error) {
      if (error.sqlstate != ERRCODE_LOCK_NOT_AVAILABLE) throw;
    }
    pg::rollback();
  }
}

Session::Session(catalog::Source source, source::Options options, Health& health, Attempt& attempt,
                 RetryState& retry_state)
    : source_(std::move(source)),
      options_(std::move(options)),
      health_(health),
      attempt_(attempt),
      retry_state_(retry_state) {}

void Session::run(const source::Checkpoint& stored) {
  start(stored);
  upkeep_.work();  // before the stream too, which may fail at once, as on an index that a build has left
  try {
    for (;;) {
      pg::check_interrupts();
      check_configuration();
      const bool may_consume = !replay_->scheduler().is_reading();
      const bool is_drained = may_consume && apply_stream();
      if (const auto due = progress_.store_due(); due && Clock::now() >= *due) begin();
      if (const auto due = queries_.due(); due && Clock::now() >= *due) begin();
      if (pg::in_transaction()) commit();
      make_missing_targets();
      if (may_consume) report_status(is_drained);
      const bool has_upkeep = upkeep_.work();

      attempt_.is_syncing = true;
      const bool has_sync_work = replay_->scheduler().has_work(progress_.applied());
      // After a chunk has been read the stream always gets a turn, even if the chunk could be written at once: the
      // stream may have new events, or have failed.
      if (has_sync_work && may_consume) sync();
      attempt_.is_syncing = false;
      if (!has_sync_work && !has_upkeep && (is_drained || replay_->scheduler().is_reading())) wait_for_work();
    }
  } catch (const PauseForDdl& ddl) {
    pause_before(ddl);
  }
}

void Session::start(const source::Checkpoint& stored) {
  pg::report_activity("connecting");
  const source::Server server = source::require_usable(connection());
  options_ = connection().options();  // all further connections insist on TLS if this one has it
  const source::Continuity start = find_starting_point(source_, connection(), stored);
  if (start.kind != source::Continuity::Kind::kContinues)
    retry_state_.commit_each_until = retry_state_.copy_rows_of = {};
  progress_.start_at(start.checkpoint);
  const source::Wake wake = [this] { wakeup_.notify(); };
  replay_.emplace(source_, start.checkpoint.server, server.dialect,
                  sync::SourceAccess{options_, wake, [this]() -> source::Connection& { return connection(); }});

  begin();
  queries_.load();
  catalog::remember_tls(source_.id, connection());
  setup::tie_shadow_tables_to_extension(source_.id);
  setup::ensure_replica_identities(source_.id);
  setup::resync_unlogged(source_.id);
  setup::take_over_old_indexes(source_.id);
  adopt_starting_point(source_, stored, start, *replay_);
  if (const auto& stale = retry_state_.stale) {
    replay_->reread({stale->table}, progress_.applied(), "its definition is out of date: " + stale->reason);
  }
  replay_->check_old_definitions(progress_.applied());
  setup::repair_routes(source_.id);
  replay_->mark_dropped(progress_.applied());
  replay_->load();
  if (track_missing_parents(replay_->registry(), connection())) replay_->load();
  const std::vector<catalog::Rule> rules = catalog::source_rules(source_.id);
  progress_.set_stored(replay_->registry().has_mappings() || !rules.empty());
  commit();
  retry_state_.stale.reset();
  make_missing_targets();

  source::StreamSettings settings;
  settings.server_id = source_.server_id;
  settings.heartbeat = milliseconds(shmem::settings.heartbeat_interval);
  settings.overdue_events = retry_state_.overdue_events;
  settings.annotate = replay_->keeps_history() ||
                      std::ranges::any_of(rules, [](const catalog::Rule& rule) { return rule.options.history; });
  assembler_.emplace(
      server.dialect,
      [this](std::string_view database, std::string_view table) { return replay_->wants(database, table); },
      [this]() -> source::Connection& { return connection(); });
  if (settings.annotate) assembler_->note_scopes();
  lag_.measure_bytes(connection());
  stream_.emplace(options_, progress_.checkpoint(), settings, wake);
  login_check_.emplace(options_, settings.heartbeat * kHeartbeatsPerLoginCheck);
}

void Session::make_missing_targets() {
  while (!replay_->is_complete()) {
    pg::report_activity("creating targets");
    begin();
    if (!setup::make_waiting_targets(source_)) replay_->load();
    commit();
  }
  while (replay_->has_spans_to_open()) {
    begin();
    commit();
  }
}

// Applies source transactions until the queue is empty, which returns true, or until it is time to commit.
bool Session::apply_stream() {
  const Clock::time_point start = Clock::now();
  const auto targets = [&] { return static_cast<int>(replay_->dispatcher().writers_in_use()); };
  const auto is_late = [&] { return Clock::now() >= start + kLongestBatch + targets() * kLongerForEachTarget; };
  milliseconds gaps{0};
  for (int events = 1;; ++events) {
    const auto [event, step] = take_event();
    if (event == nullptr) {
      gaps += kGapStep;
      if (gaps > targets() * kGapsForEachTarget) return true;
      std::this_thread::sleep_for(kGapStep);
      pg::check_interrupts();
      continue;
    }
    const bool is_between = step == decode::Assembler::Step::kBetween;
    lag_.note_event(is_between &&
                    std::holds_alternative<binlog::Heartbeat>(binlog::parse_event(event->bytes, *event->format)));
    if (is_between) {
      progress_.advance_past(*event);
    } else if (step == decode::Assembler::Step::kComplete) {
      if (apply_transaction(assembler_->transaction(), *event) || is_late()) return false;
    }
    if (events % kEventsPerClockReading == 0) {
      pg::check_interrupts();
      if (is_late()) return false;
    }
  }
}

std::pair<const source::StreamEvent*, decode::Assembler::Step> Session::take_event() {
  try {
    const source::StreamEvent* event = stream_->next();
    return {event, event == nullptr ? decode::Assembler::Step::kBetween : assembler_->take(*event)};
  } catch (const pg::Error&) {
    throw;
  } catch (...) {
    // The transactions before a bad event or a lost connection are complete. Commit them, so that the worker makes
    // progress even if every connection fails soon.
    if (pg::in_transaction()) commit();
    throw;
  }
}

// Returns whether it is time to commit.
bool Session::apply_transaction(decode::Transaction& transaction, const source::StreamEvent& last) {
  const bool is_applied = progress_.is_stored() && replay_->concerns(transaction);
  if (is_applied) {
    // DDL may rebuild a result in other types, so the rows that have left it before must be marked first.
    if (transaction.has_ddl && pg::in_transaction() && queries_.has_queries()) commit();
    if (!pg::in_transaction()) {
      health_.set_behind(pg::from_unix(transaction.committed_at));
      pg::report_activity("applying changes");
      begin();
    }
    attempt_.position = last.end;
    attempt_.has_ddl = transaction.has_ddl;
    const bool leaves_rows_to_copy = last.end == retry_state_.copy_rows_of;
    replay_->apply(transaction, *last.format, last.end, leaves_rows_to_copy);
    if (replay_->has_followed_ddl()) queries_.note_ddl();
  }
  replay_->note_commit(transaction);
  progress_.advance_past(transaction, last);
  // README.md gives the reason for each condition.
  return replay_->scheduler().is_due(progress_.applied()) ||
         (is_applied &&
          (progress_.applied() <= retry_state_.commit_each_until || !replay_->is_complete() ||
           replay_->has_followed_ddl() || replay_->dispatcher().writers_in_use() > most_targets_per_commit()));
}

void Session::sync() {
  pg::report_activity("copying or resyncing");
  begin();
  const catalog::MappingId written = replay_->scheduler().work(progress_.checkpoint());
  commit();
  if (written != 0) health_.sync_advances();
}

void Session::wait_for_work() {
  assert(!pg::in_transaction());
  if (replay_->scheduler().is_reading()) stream_->require_connection();
  const Clock::time_point now = Clock::now();
  Clock::time_point until =
      std::min(now + kLongestWait, replay_->scheduler().next_chance().value_or(Clock::time_point::max()));
  if (const auto due = queries_.due()) until = std::min(until, *due);
  if (const auto due = progress_.store_due()) until = std::min(until, *due);
  if (const auto due = upkeep_.next_chance()) until = std::min(until, *due);
  pg::report_activity(replay_->scheduler().is_idle() ? "waiting for changes" : "waiting for rows to copy", true);
  wakeup_.wait(std::chrono::ceil<milliseconds>(std::max(until, now) - now));
}

void Session::pause_before(const PauseForDdl& ddl) {
  catalog::halt_before(source_.id, binlog::to_string(attempt_.position));
  catalog::log_event(source_.id, 0, catalog::EventKind::kSchema,
                     "paused until resume, since on_ddl is 'stop', before: " + ddl.statement);
  commit();
}

void Session::begin() {
  if (pg::in_transaction()) return;
  begin_with_lock(source_.id);
  check_configuration();
}

// The only commit of replicated data. The order matters: a flush can request repairs, and the position may be stored
// only together with everything that the changes before it have caused.
void Session::commit() {
  assert(pg::in_transaction());
  replay_->flush();
  replay_->save_repair_requests();
  queries_.maintain();
  replay_->update_history_spans(progress_.applied());
  progress_.store();
  pg::commit();
  progress_.note_committed();
}

source::Connection& Session::connection() {
  if (!connection_ || !connection_->is_open()) {
    connection_.emplace(options_, [this] {
      pg::check_interrupts();
      if (pg::in_transaction()) return;
      check_configuration();
      if (stream_) stream_->require_connection();
    });
  }
  return *connection_;
}

void Session::report_status(bool is_drained) {
  lag_.report(is_drained);
  if (replay_->scheduler().is_idle()) health_.sync_advances();
  report_warning();

  // Close the query connection while the source is idle: if it died unnoticed, its next use would fail the session.
  if (lag_.source_is_idle()) connection_.reset();
  if (lag_.is_measurement_due()) lag_.measure_bytes(connection());
}

void Session::report_warning() {
  std::string warning = replay_->scheduler().waiting_reason();
  if (const std::optional<source::Error> refusal = login_check_->refusal()) {
    warning = pg::describe({ERRCODE_WARNING,
                            std::string("the source will stop at its next reconnect: ") + refusal->what(),
                            {},
                            refusal->hint()});
  }
  health_.set_warning(warning);
}

}  // namespace cdc::replay
