// Whatever goes wrong in following a change, the query is built anew. Only if that fails too has the query failed.
#include "worker/queries/maintainer.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"
#include "worker/queries/input_objects.h"
#include "worker/queries/running_query.h"
#include "worker/queries/state_tables.h"

#include "worker/pg/postgres.h"

namespace cdc::queries {
namespace {

using std::chrono::milliseconds;

// Users' writes are found by polling, so that their transactions need no lock and can be prepared.
constexpr milliseconds kPollWhileStreaming{500};
constexpr milliseconds kPollWhileBuilding{50};
// An attempt holds the stream up for as long as it waits for a lock.
constexpr milliseconds kPauseAfterLockTimeout{2000};

bool has_own_request = false;

bool is_lock_conflict(const pg::Error& error) {
  return error.sqlstate == ERRCODE_LOCK_NOT_AVAILABLE ||
         ERRCODE_TO_CATEGORY(error.sqlstate) == ERRCODE_TRANSACTION_ROLLBACK;
}

std::optional<pg::Error> try_alone(const std::function<void()>& step) {
  const pg::Memory memory{"mysql_cdc continuous query"};
  const pg::InMemory in_memory(memory.get());
  try {
    pg::subtransaction(step);
    return std::nullopt;
  } catch (const std::exception&) {
    pg::Error error = pg::current_error();
    error.context.clear();  // statements that the user never wrote
    return error;
  }
}

// A route of this source may have joined a target that another source's query reads, whose worker would never know.
void warn_queries_of_other_sources(catalog::SourceId source) {
  for (const pg::Record& row : catalog::query(
           "SELECT DISTINCT q.id, m.target FROM mysql_cdc.continuous_query q JOIN mysql_cdc.mapping m"
           " ON m.target = ANY (q.inputs) WHERE m.source_id = $1 AND q.source_id <> $1 AND q.failure IS NULL",
           {source})) {
    catalog::request_build(static_cast<catalog::QueryId>(row.integer(0)), "another source writes " + row.text(1));
  }
}

}  // namespace

void request_build(catalog::QueryId query, const std::string& reason) {
  catalog::request_build(query, reason);
  has_own_request = true;
}

Maintainer::Maintainer(catalog::SourceId source) : source_(source) {}

Maintainer::~Maintainer() = default;

void Maintainer::load() {
  assert(pg::in_transaction() && entries_.empty());
  warn_queries_of_other_sources(source_);
  for (catalog::ContinuousQuery& query : catalog::source_queries(source_))
    entries_.push_back({std::move(query), nullptr});
  if (entries_.empty()) return;
  read_requests();
  for (Entry& entry : entries_) {
    if (entry.request || !entry.query.failure.empty()) continue;
    or_rebuild(entry, [&] { entry.running = RunningQuery::resume(entry.query.target); });
  }
}

std::optional<Maintainer::Clock::time_point> Maintainer::due() const {
  if (!has_queries()) return std::nullopt;
  const bool is_building = std::ranges::any_of(entries_, [](const Entry& entry) { return entry.request.has_value(); });
  return requests_read_ + (is_building ? kPollWhileBuilding : kPollWhileStreaming);
}

void Maintainer::read_requests() {
  has_own_request = false;
  requests_read_ = Clock::now();
  for (catalog::BuildRequest& request : catalog::build_requests(source_)) {
    const auto entry = std::ranges::find(entries_, request.query, [](const Entry& one) { return one.query.id; });
    if (entry == entries_.end()) continue;
    if (request.has_failed) {
      catalog::delete_build_requests(request.query);  // resync() makes a new one
    } else {
      entry->running.reset();
      entry->request = std::move(request);
    }
  }
}

void Maintainer::maintain() {
  if (has_seen_ddl_) warn_queries_of_other_sources(source_);
  if (!entries_.empty() && Clock::now() >= *due()) read_requests();
  for (Entry& entry : entries_) {
    if (has_own_request) read_requests();
    if (entry.running) follow_changes(entry);
    if (has_own_request) read_requests();
    if (is_ready(entry)) build(entry);
    if (has_seen_ddl_ && !entry.running) try_alone([&] { give_up_indexes(entry.query.target); });
  }
  has_seen_ddl_ = false;
}

void Maintainer::follow_changes(Entry& entry) {
  RunningQuery& running = *entry.running;
  if (!running.has_changes() && !has_seen_ddl_ && !running.may_be_outdated()) return;
  or_rebuild(entry, [&] {
    running.lock_inputs();
    if (has_seen_ddl_ || running.may_be_outdated()) running.replan();
    if (running.has_changes()) running.maintain();
  });
}

// A lock conflict ends the whole transaction, which is tried again as after a conflict on a target.
void Maintainer::or_rebuild(Entry& entry, const std::function<void()>& step) {
  const std::optional<pg::Error> error = try_alone(step);
  if (!error) return;
  if (is_lock_conflict(*error)) throw *error;
  entry.running.reset();
  undo_for_readers(entry);
  request_build(entry.query.id, error->message);
}

void Maintainer::undo_for_readers(const Entry& entry) {
  for (Entry& reader : entries_) {
    if (reader.running) reader.running->lose_changes_of(entry.query.target);
  }
}

bool Maintainer::is_ready(const Entry& entry) const {
  if (!entry.request || entry.request->awaits_copy || Clock::now() < entry.next_attempt) return false;
  return std::ranges::none_of(entries_, [&](const Entry& other) {
    return other.request && std::ranges::count(entry.query.inputs, other.query.target) > 0;
  });
}

void Maintainer::build(Entry& entry) {
  pg::report_activity("building a continuous query");
  const std::optional<pg::Error> error = try_alone([&] { entry.running = RunningQuery::build(entry.query.target); });
  if (error) {
    entry.running.reset();
    undo_for_readers(entry);
    if (is_lock_conflict(*error)) {
      entry.next_attempt = Clock::now() + kPauseAfterLockTimeout;
      return;
    }
    entry.query.failure = pg::describe(*error);
    catalog::fail_query(entry.query, entry.query.failure);
    catalog::delete_build_requests(entry.query.id);
    // They would keep copies of rows for ever. If pg_dump has them locked, the next build or remove_query gets them.
    try_alone([&] { drop_state_tables(entry.query.id); });
  } else if (!entry.request->reason.empty()) {
    catalog::log_event(source_, entry.query.target, catalog::EventKind::kMapping,
                       "the result was rebuilt: " + entry.request->reason);
  }
  entry.request.reset();
}

}  // namespace cdc::queries
