// Whatever is due is in the catalog, so a new session begins with a round and needs nothing from the last one.
#include "worker/upkeep/planner.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/catalog/events.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/shmem/settings.h"
#include "worker/upkeep/builder.h"
#include "worker/upkeep/review.h"
#include "worker/upkeep/run_job.h"

namespace cdc::upkeep {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr milliseconds kLongestTurn = 50ms;
constexpr milliseconds kFirstReviewDelay = 100ms;
// Parallel queries take slots too, and give them back soon.
constexpr milliseconds kLongestWaitForSlot = 2s;
constexpr milliseconds kSlotDelay = 200ms;
// So that a builder that cannot connect, or is terminated again and again, does not flood the log.
constexpr milliseconds kBuilderRestartDelay = 1s;

}  // namespace

bool Planner::work() {
  assert(!pg::in_transaction());
  rechecker_.work();
  if (phase_ == Phase::kIdle) {
    if (!is_round_due()) return false;
    phase_ = Phase::kTargets;
    last_mapping_ = 0;
    last_job_ = 0;
    retry_at_.reset();
  }
  const Clock::time_point deadline = Clock::now() + kLongestTurn;
  while (phase_ != Phase::kIdle && Clock::now() < deadline) {
    pg::check_interrupts();
    if (phase_ == Phase::kTargets && !review_next_target()) {
      blocked_rounds_ = std::exchange(is_round_blocked_, false) ? blocked_rounds_ + 1 : 0;
      phase_ = Phase::kJobs;
    } else if (phase_ == Phase::kJobs && !dispatch_next_job()) {
      phase_ = Phase::kIdle;
    }
  }
  return true;  // what this round has done may call for another
}

std::optional<Planner::Clock::time_point> Planner::next_chance() const {
  const std::optional<Clock::time_point> recheck = rechecker_.next_chance();
  return recheck && retry_at_ ? std::min(recheck, retry_at_) : recheck ? recheck : retry_at_;
}

bool Planner::is_round_due() {
  const bool has_builder_ended = awaits_builder_ && !is_builder_running();
  if (has_builder_ended) awaits_builder_ = false;
  return catalog::take_upkeep_hint() || has_builder_ended || (retry_at_ && Clock::now() >= *retry_at_);
}

bool Planner::review_next_target() {
  begin_();
  const std::optional<catalog::DueUpkeep> due = catalog::next_due_upkeep(source_, last_mapping_);
  if (due) {
    last_mapping_ = due->mapping;
    if (due->target == 0 || review_target(source_, due->target)) {
      catalog::clear_upkeep(source_, *due);
    } else {
      is_round_blocked_ = true;
      retry_in(std::min(kFirstReviewDelay * (1 << std::min(blocked_rounds_, 16)),
                        milliseconds(shmem::settings.max_retry_delay)));
    }
  }
  pg::commit();
  return due.has_value();
}

bool Planner::dispatch_next_job() {
  begin_();
  const std::optional<catalog::Job> job = catalog::next_job(source_, last_job_);
  pg::commit();
  if (!job) return false;
  last_job_ = job->id;
  if (job->delay > 0ms) {
    retry_in(job->delay);
  } else if (!run_if_quick(*job)) {
    hand_to_builder(*job);
  }
  return true;
}

void Planner::hand_to_builder(const catalog::Job& job) {
  const Clock::time_point now = Clock::now();
  if (!is_builder_running()) {
    const bool was_lost = job.id == job_of_builder_ && job.attempts == 0;
    if (was_lost && now < builder_started_at_ + kBuilderRestartDelay) return retry_in(kSlotDelay);
    if (!start_builder(source_)) return run_without_builder(job);
    job_of_builder_ = job.id;
    builder_started_at_ = now;
    without_slot_since_.reset();
  }
  awaits_builder_ = true;
}

void Planner::run_without_builder(const catalog::Job& job) {
  if (!without_slot_since_) without_slot_since_ = Clock::now();
  if (Clock::now() < *without_slot_since_ + kLongestWaitForSlot) return retry_in(kSlotDelay);
  begin_();
  catalog::log_event(source_, job.target, catalog::EventKind::kSchema,
                     "no background worker slot is free, so changes wait while this table is indexed or analyzed; "
                     "raise max_worker_processes");
  pg::commit();
  run_job(job);
}

void Planner::retry_in(milliseconds delay) {
  retry_at_ = std::min(retry_at_.value_or(Clock::time_point::max()), Clock::now() + delay);
}

}  // namespace cdc::upkeep
