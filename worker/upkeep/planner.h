// The worker's part in upkeep. Between two transactions of the stream it reviews the targets whose upkeep is due, runs
// the quick jobs, and starts the builder for the others. While nothing is due it runs no query.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "worker/catalog/jobs.h"
#include "worker/precheck/rechecker.h"

namespace cdc::upkeep {

class Planner {
 public:
  using Clock = std::chrono::steady_clock;

  // `begin` begins a transaction with the source's lock.
  Planner(catalog::SourceId source, std::function<void()> begin) : source_(source), begin_(std::move(begin)) {}

  // Call it outside a transaction. It returns soon, and true if it has more to do at once.
  bool work();
  std::optional<Clock::time_point> next_chance() const;

 private:
  bool is_round_due();
  bool review_next_target();
  bool dispatch_next_job();
  void hand_to_builder(const catalog::Job& job);
  void run_without_builder(const catalog::Job& job);
  void retry_in(std::chrono::milliseconds delay);

  catalog::SourceId source_;
  std::function<void()> begin_;
  precheck::Rechecker rechecker_{source_, begin_};

  // A round goes once through the mappings and then through the jobs, by their ids.
  enum class Phase { kIdle, kTargets, kJobs };
  Phase phase_ = Phase::kTargets;
  int last_mapping_ = 0;
  std::int64_t last_job_ = 0;
  std::optional<Clock::time_point> retry_at_;
  int blocked_rounds_ = 0;  // in a row, in which a target could not be locked
  bool is_round_blocked_ = false;

  bool awaits_builder_ = false;
  std::int64_t job_of_builder_ = 0;  // for which it was last started
  Clock::time_point builder_started_at_{};
  std::optional<Clock::time_point> without_slot_since_;
};

}  // namespace cdc::upkeep
