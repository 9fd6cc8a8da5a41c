// Runs one replay::Session after another, and decides what each failure means: retry, fail one table, or wait for a
// user. replay/README.md has the state diagram.
#include "worker/process/run_source.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <optional>

#include "worker/catalog/access.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/events.h"
#include "worker/catalog/version.h"
#include "worker/dispatch/replaced_keys.h"
#include "worker/pg/postgres.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/replay/session.h"
#include "worker/replay/starting_point.h"
#include "worker/replay/unreadable_tables.h"
#include "worker/setup/enum_types.h"
#include "worker/setup/long_indexes.h"
#include "worker/shmem/slots.h"
#include "worker/store/size_limits.h"
#include "worker/transform/cast.h"

namespace cdc::process {
namespace {

using std::chrono::milliseconds;

struct Failure {
  pg::Error error;
  shmem::State state = shmem::State::kRetrying;
  catalog::MappingId mapping = 0;  // whose target raised the error; 0 if none did
  bool fails_mapping = false;      // only that mapping fails, and the source goes on
  std::optional<replay::RetryState::Stale> stale{};
};

// Classifies the exception that is being handled. Call it in a catch block.
Failure current_failure(catalog::OnError on_error) {
  Failure failure{pg::current_error()};
  try {
    throw;
  } catch (const apply::TargetError& error) {
    failure.mapping = error.mapping;
    failure.fails_mapping = dynamic_cast<const apply::KeyCollision*>(&error) != nullptr ||
                            store::is_row_too_big(error) ||
                            (on_error == catalog::OnError::kIsolate && !pg::is_transient(error));
  } catch (const values::StaleDefinition& stale) {
    failure.error.message = "the definition of " + schema::display(stale.table) + " is out of date: " + stale.what();
    failure.stale = {stale.table, stale.what()};
  } catch (const decode::UnknownEvent& event) {
    failure.state = shmem::State::kFailed;
    failure.error = {ERRCODE_FEATURE_NOT_SUPPORTED,
                     std::string("the binlog has an event that this version cannot apply: ") + event.what(),
                     "It may carry changes, so it is not passed over.",
                     "Upgrade mysql_cdc, or remove the source and add it again with adopt => true for its tables."};
  } catch (const replay::WrongServer&) {
    failure.state = shmem::State::kFailed;
  } catch (...) {
    return failure;
  }
  return failure;
}

class Runner {
 public:
  explicit Runner(catalog::SourceId id) : id_(id) {}

  // False once the source is gone.
  bool run_once() {
    std::optional<Failure> failure;
    try {
      return run_session();
    } catch (const replay::Reconfigured&) {
      pg::rollback();
      return true;
    } catch (const source::OverdueEvent&) {
      ++retry_state_.overdue_events;
      failure = current_failure(on_error_);
    } catch (...) {
      failure = current_failure(on_error_);
    }
    pg::rollback();
    if (!make_room_in_index(*failure) && !make_room_in_enum(*failure)) handle(*failure);
    return true;
  }

 private:
  bool run_session() {
    assert(!pg::in_transaction());
    attempt_ = {};
    pg::begin();
    const bool is_installed = catalog::is_installed();
    pg::commit();
    if (!is_installed) return false;

    replay::begin_with_lock(id_);
    shmem::take_configuration_change();
    if (const std::optional<pg::Error> mismatch = catalog::catalog_mismatch()) {
      pg::commit();
      pg::log("mysql_cdc cannot start a source: " + pg::describe(*mismatch));
      wait("waiting for ALTER EXTENSION mysql_cdc UPDATE", std::nullopt);  // which restarts the worker
      return true;
    }
    const std::optional<catalog::Source> source = catalog::find_source(id_);
    if (!source) {
      pg::commit();
      return false;
    }
    shmem::note_server_id(source->server_id);
    name_ = source->name;
    on_error_ = source->on_error;
    health_.configure(source->version);
    const source::Checkpoint stored = catalog::load_checkpoint(id_);
    if (source->paused) {
      pg::commit();
      const bool is_halted = binlog::parse_position(source->halted_at) > stored.position;
      health_.pause(is_halted
                        ? "on_ddl is 'stop', and the next change is to a table's definition; see mysql_cdc.events, "
                          "then call mysql_cdc.resume"
                        : "");
      wait("paused", std::nullopt);
      return true;
    }
    source::Options options = catalog::connection_options(*source);
    pg::commit();
    try {
      replay::Session(*source, std::move(options), health_, attempt_, retry_state_).run(stored);
    } catch (const sync::UnreadableTable& error) {
      pg::rollback();
      replay::begin_with_lock(id_);
      // Under a new configuration the mapping may be gone or mended. If it is not, the error comes again.
      if (!shmem::take_configuration_change()) replay::fail_unreadable(error);
      pg::commit();
    }
    return true;
  }

  // Nothing if the failure is not that of one mapping, or if that has been removed since.
  std::optional<catalog::Mapping> mapping_of(const Failure& failure) const {
    if (failure.mapping == 0) return std::nullopt;
    const std::vector<catalog::Mapping> mappings = catalog::source_mappings(id_);
    const auto found = std::ranges::find(mappings, failure.mapping, &catalog::Mapping::id);
    return found == mappings.end() ? std::nullopt : std::optional(*found);
  }

  // Where a value was too long for an index of a created target, replaces that index, and returns true. If that fails,
  // its error takes the place of the first.
  bool make_room_in_index(Failure& failure) {
    if (failure.mapping == 0 || !store::is_index_entry_too_big(failure.error)) return false;
    try {
      replay::begin_with_lock(id_);
      const std::optional<catalog::Mapping> mapping = mapping_of(failure);
      const bool is_replaced = mapping && setup::replace_overflowing_index(*mapping, failure.error);
      pg::commit();
      return is_replaced;
    } catch (pg::Error& error) {
      pg::rollback();
      error.message = "cannot replace an index that is too narrow for a value from MySQL: " + error.message;
      error.context = failure.error.context;
      failure.fails_mapping = !pg::is_transient(error);
      if (failure.fails_mapping) error.hint = "Remove what stands in the way, then run mysql_cdc.resync on the table.";
      failure.error = std::move(error);
      return false;
    }
  }

  // The same for MySQL's empty ENUM value. PostgreSQL cannot use a label before the commit, so it is added here.
  bool make_room_in_enum(Failure& failure) {
    if (failure.mapping == 0 || !transform::lacks_empty_label(failure.error)) return false;
    try {
      replay::begin_with_lock(id_);
      const std::optional<catalog::Mapping> mapping = mapping_of(failure);
      const bool is_added = mapping && setup::add_empty_label(*mapping, failure.error);
      pg::commit();
      return is_added;
    } catch (const pg::Error& error) {
      pg::rollback();
      failure.error.detail = "It cannot be added: " + error.message + ".";
      failure.fails_mapping = failure.fails_mapping && !pg::is_transient(error);
      return false;
    }
  }

  void handle(const Failure& failure) {
    assert(!pg::in_transaction());
    // The next session reads a stale definition again. If the same mismatch recurs soon, it is an error like any other.
    if (failure.stale) {
      const bool is_repeated = last_stale_ == failure.error.message && Clock::now() < stale_when_ + kStaleRepeat;
      retry_state_.stale = failure.stale;
      last_stale_ = failure.error.message;
      stale_when_ = Clock::now();
      if (!is_repeated) return;
    }
    // The failed transaction held several source transactions, and only one is at fault. Retry at once with a commit
    // after each, so that those before it are applied, and report the error when it recurs.
    const bool is_in_batch = failure.mapping != 0 && !attempt_.is_syncing && !pg::is_transient(failure.error);
    if (is_in_batch && attempt_.position > retry_state_.commit_each_until) {
      retry_state_.commit_each_until = attempt_.position;
      return;
    }
    // The rollback has taken the DDL too, and with it a new mapping or enum label, so nothing could be mended.
    if (is_in_batch && attempt_.has_ddl && attempt_.position != retry_state_.copy_rows_of) {
      retry_state_.copy_rows_of = attempt_.position;
      return;
    }

    const std::string text = pg::describe(failure.error);
    if (text != health_.last_error()) pg::log("mysql_cdc source \"" + name_ + "\": " + text);
    if (record(failure, text)) return;
    wait("waiting to retry", health_.fail(failure.state, text, attempt_));
  }

  // Logs the failure as an event, or fails its mapping. Returns true in the latter case: the source can then go on.
  bool record(const Failure& failure, const std::string& text) {
    try {
      replay::begin_with_lock(id_);
      const std::optional<catalog::Mapping> mapping = mapping_of(failure);
      const bool is_target = mapping && !mapping->is_internal();
      if (is_target && failure.fails_mapping) {
        catalog::fail_mapping(*mapping, text);
      } else if (catalog::find_source(id_)) {
        catalog::log_event(id_, is_target ? mapping->target : 0, catalog::EventKind::kError, text);
      }
      pg::commit();
      return is_target && failure.fails_mapping;
    } catch (const pg::Error&) {
      // As on a full disk. The error still shows in shared memory and in the server's log.
      pg::rollback();
      return false;
    }
  }

  // Ends early if the configuration changes.
  static void wait(const std::string& activity, std::optional<milliseconds> time) {
    assert(!pg::in_transaction());
    pg::report_activity(activity, true);
    const Clock::time_point until = time ? Clock::now() + *time : Clock::time_point::max();
    while (!shmem::take_configuration_change() && Clock::now() < until) {
      pg::wait_for_latch(std::min(kLongestWait, std::chrono::ceil<milliseconds>(until - Clock::now())));
    }
  }

  using Clock = std::chrono::steady_clock;
  static constexpr milliseconds kLongestWait{1000};
  static constexpr milliseconds kStaleRepeat{30000};

  catalog::SourceId id_;
  std::string name_;
  catalog::OnError on_error_ = catalog::OnError::kStop;
  replay::Health health_;
  replay::Attempt attempt_;
  replay::RetryState retry_state_;
  std::string last_stale_;
  Clock::time_point stale_when_{};
};

}  // namespace

void run_source(catalog::SourceId id) {
  Runner runner(id);
  while (runner.run_once()) pg::check_interrupts();
}

}  // namespace cdc::process
