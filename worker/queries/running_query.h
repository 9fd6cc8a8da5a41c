// A query that the worker keeps current: its plan, and the changes to its inputs since the last commit.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "worker/catalog/queries.h"
#include "worker/queries/delta.h"
#include "worker/store/relcache_watch.h"

namespace cdc::queries {

// After an exception from any method the object must not be used again. Call them in a subtransaction.
class RunningQuery {
 public:
  // Computes the result and the state tables in full.
  static std::unique_ptr<RunningQuery> build(Oid target);
  // Goes on from what is stored. It raises, with the reason, if that does not fit the tables as they are.
  static std::unique_ptr<RunningQuery> resume(Oid target);

  bool has_changes() const;
  bool may_be_outdated() const { return watch_->fired(); }
  void lock_inputs() const;  // and so learns of DDL on them
  void replan();             // raises as resume() does
  void maintain();

  // For when writes to that table have been rolled back.
  void lose_changes_of(Oid relation);

 private:
  RunningQuery() = default;
  void plan(Oid target, bool is_for_build);
  void start_capturing();

  catalog::ContinuousQuery query_;
  std::unique_ptr<Plan> plan_;
  std::string signature_;  // of plan_
  std::unique_ptr<store::RelcacheWatch> watch_;
  Captures captures_;
  PlanCache statements_;
};

}  // namespace cdc::queries
