// The worker's part: between two transactions of the stream it checks the rows that have changed in prepared targets,
// so that few are left for the cut-over. For a source that is not prepared it runs one query in each session.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

#include "worker/catalog/preparation.h"

namespace cdc::precheck {

class Rechecker {
 public:
  using Clock = std::chrono::steady_clock;

  // `begin` begins a transaction with the source's lock.
  Rechecker(catalog::SourceId source, std::function<void()> begin) : source_(source), begin_(std::move(begin)) {}

  // Call it outside a transaction. No error of a check escapes.
  void work();
  std::optional<Clock::time_point> next_chance() const;

 private:
  // A place in the entries of rows that have failed a check.
  struct Cursor {
    catalog::RowCheck check;
    std::int64_t after = 0;
  };

  Clock::duration take_turn();
  void prune();

  catalog::SourceId source_;
  std::function<void()> begin_;
  bool is_prepared_ = true;  // until it has looked; prepare_cutover begins a new session
  Clock::time_point last_turn_{};
  Clock::time_point next_turn_{};
  std::deque<Oid> targets_;  // that are still to have their turn, so that a busy one starves no other
  std::deque<Cursor> to_prune_;
  bool needs_pruning_ = true;
};

}  // namespace cdc::precheck
