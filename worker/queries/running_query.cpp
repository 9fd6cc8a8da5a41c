// Building one query, and applying one transaction's changes to it.
#include "worker/queries/running_query.h"

#include <algorithm>
#include <chrono>

#include "worker/catalog/enum_types.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/queries/definition.h"
#include "worker/queries/input_objects.h"
#include "worker/queries/result_table.h"
#include "worker/queries/stage_sql.h"
#include "worker/queries/state_tables.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/table.h>
#include <storage/lmgr.h>
#include <utils/rel.h>
}

namespace cdc::queries {
namespace {

using Clock = std::chrono::steady_clock;

std::chrono::microseconds since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start);
}

catalog::ContinuousQuery stored_query(Oid target) { return catalog::find_query(target).value(); }

// A rewrite makes every row seem new, so the table can no longer be read as it was before this transaction.
bool is_rewritten(Oid relation) {
  return pg::call([&] {
    Relation table = table_open(relation, AccessShareLock);
#if PG_VERSION_NUM >= 160000
    const SubTransactionId rewriter = table->rd_firstRelfilelocatorSubid;
#else
    const SubTransactionId rewriter = table->rd_firstRelfilenodeSubid;
#endif
    table_close(table, NoLock);
    return rewriter != InvalidSubTransactionId;
  });
}

}  // namespace

void RunningQuery::plan(Oid target, bool is_for_build) {
  // The first read only tells which tables to lock. Whoever renames something in an input changes the definition under
  // that table's lock, so only the second read is sure to match the tables.
  query_ = stored_query(target);
  lock_inputs();
  query_ = stored_query(target);
  watch_ = std::make_unique<store::RelcacheWatch>();
  watch_->add(target);
  for (const Oid member : query_.members) watch_->add(member);
  const QueryScope scope(query_);
  if (is_for_build) refresh_definition(query_);
  plan_ = plan_query(query_);
  name_state_tables(*plan_, query_.id);
  signature_ = signature_of(query_, *plan_);
  statements_.clear();
}

void RunningQuery::start_capturing() {
  for (const Stage& stage : plan_->stages) {
    if (stage.kind == Stage::Kind::kInput && stage.readers > 0) captures_.try_emplace(stage.number, *plan_, stage);
  }
}

std::unique_ptr<RunningQuery> RunningQuery::build(Oid target) {
  const Clock::time_point start = Clock::now();
  std::unique_ptr<RunningQuery> running(new RunningQuery);
  running->plan(target, true);
  catalog::ContinuousQuery& query = running->query_;
  const Plan& plan = *running->plan_;
  const QueryScope scope(query);

  const std::vector<Oid> former_members = query.members;
  ensure_input_objects(query, plan);
  for (const Oid member : query.members) running->watch_->add(member);
  const bool is_new_plan = std::exchange(query.signature, running->signature_) != running->signature_;
  catalog::store_build(query);
  drop_unused_input_objects(former_members);
  // The inputs now have their trigger. A user's write that has committed by now is read below, and any other leaves a
  // request that this does not see.
  catalog::delete_build_requests(query.id);

  fit_to_plan(query, plan);
  fill_state_tables(query, plan, is_new_plan);
  if (is_new_plan) catalog::drop_unused_enum_types();  // which the result may have been the last to use
  Round round(running->statements_);
  const Term all{"SELECT 1::bigint AS w, * FROM (" + read_sql(*plan.result) + ") l", Moment::kNow};
  const std::int64_t written = write_result(round, query, plan, {all}, true);
  if (written > 0) {
    const pg::AsRole owner(pg::relation_owner(target));
    pg::execute("ANALYZE (SKIP_LOCKED) " + pg::relation_name(target));
  }
  catalog::count_query_work(query.id, written, since(start));
  running->statements_.clear();
  running->start_capturing();
  return running;
}

std::unique_ptr<RunningQuery> RunningQuery::resume(Oid target) {
  std::unique_ptr<RunningQuery> running(new RunningQuery);
  running->query_.target = target;
  running->replan();
  for (const Oid member : running->query_.members) {
    if (pg::query("SELECT FROM pg_class WHERE oid = $1 AND relpersistence = 'u'", {member}).empty()) continue;
    raise_out_of_step(pg::relation_name(member) + " is unlogged, and a crash may have emptied it");
  }
  running->start_capturing();
  return running;
}

// The captures stay: with the same signature, the same stages read the same attributes.
void RunningQuery::replan() {
  plan(query_.target, false);
  if (signature_ != query_.signature) raise_out_of_step("its inputs have been altered or restored");
  if (!has_input_objects(query_, *plan_)) raise_out_of_step("an input lacks an index or the trigger that it needs");
  if (std::ranges::any_of(query_.members, is_rewritten)) raise_out_of_step("an input has been rewritten");
}

bool RunningQuery::has_changes() const {
  return std::ranges::any_of(captures_, [](const auto& entry) { return !entry.second.is_empty(); });
}

void RunningQuery::lock_inputs() const {
  for (const Oid input : query_.inputs) pg::call([&] { LockRelationOid(input, AccessShareLock); });
  pg::call([&] { LockRelationOid(query_.target, AccessShareLock); });
}

void RunningQuery::maintain() {
  const Clock::time_point start = Clock::now();
  const QueryScope scope(query_);
  Round round(statements_);
  const std::int64_t written = write_result(round, query_, *plan_, calculate_delta(round, *plan_, captures_), false);
  catalog::count_query_work(query_.id, written, since(start));
}

void RunningQuery::lose_changes_of(Oid relation) {
  for (auto& [number, capture] : captures_) {
    if (plan_->stages.at(number - 1).input->relation == relation && !capture.is_empty()) capture.lose();
  }
}

}  // namespace cdc::queries
