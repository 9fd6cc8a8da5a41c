// The worker's transaction sees its own writes by their command IDs. So a snapshot with the first command ID shows
// every table as it was before, through its ordinary indexes.
#include "worker/queries/round.h"

#include <algorithm>
#include <utility>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <executor/spi.h>
#include <optimizer/cost.h>
#include <utils/queryenvironment.h>
#include <utils/snapmgr.h>
}

namespace cdc::queries {
namespace {

constexpr std::int64_t kMostRowsForKeptPlan = 100;
constexpr std::int64_t kRowsUntilReplanning = 5000;
constexpr std::chrono::seconds kTimeUntilReplanning{10};

void register_rows(const Changes& changes) {
  auto* relation = static_cast<EphemeralNamedRelation>(palloc0(sizeof(EphemeralNamedRelationData)));
  relation->md.name = pstrdup(changes.name().c_str());
  relation->md.tupdesc = changes.descriptor();
  relation->md.enrtype = ENR_NAMED_TUPLESTORE;
  relation->md.enrtuples = static_cast<double>(changes.size());
  relation->reldata = changes.rows();
  SPI_register_relation(relation);
}

}  // namespace

void PlanCache::clear() {
  plans.clear();
  rows_ = 0;
  since_ = std::chrono::steady_clock::now();
}

void PlanCache::note_rows(std::int64_t rows) {
  rows_ += rows;
  if (rows_ > kRowsUntilReplanning || std::chrono::steady_clock::now() > since_ + kTimeUntilReplanning) clear();
}

ByIndex::ByIndex() : allowed_scans_(std::exchange(enable_seqscan, false)) {}

ByIndex::~ByIndex() { enable_seqscan = allowed_scans_; }

struct Receiver::State {
  DestReceiver receiver;  // first, since PostgreSQL passes its address
  const VisitRow* visit;
};

Receiver::Receiver(const VisitRow& visit) : state_(std::make_unique<State>(State{*None_Receiver, &visit})) {
  if (!visit) return;
  state_->receiver.receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
    pg::entry([&] { (*reinterpret_cast<State*>(self)->visit)(slot); });
    return true;
  };
}

Receiver::~Receiver() = default;

DestReceiver* Receiver::get() { return &state_->receiver; }

Changes& Round::new_changes(const std::string& name, const Fields& fields) {
  return changes_.emplace_back(name, fields);
}

const Changes& Round::collect(const std::string& name, const Fields& fields, const Delta& delta) {
  Changes& changes = new_changes(name, fields);
  for (const Term& term : delta) run(term, [&](TupleTableSlot* slot) { changes.add(slot); });
  changes.finish();
  return changes;
}

std::uint64_t Round::run(const Term& statement, const VisitRow& visit) {
  const pg::InMemory callers(CurrentMemoryContext);
  pg::call([] { SPI_connect(); });
  std::int64_t most_rows = -1;
  for (const Changes& changes : changes_) {
    if (changes.rows() == nullptr || statement.sql.find(changes.name()) == std::string::npos) continue;
    pg::call([&] { register_rows(changes); });
    most_rows = std::max(most_rows, changes.size());
  }
  const bool keeps_plan = most_rows >= 0 && most_rows <= kMostRowsForKeptPlan;
  const auto kept = keeps_plan ? cache_.plans.find(statement.sql) : cache_.plans.end();
  SPIPlanPtr plan = kept != cache_.plans.end() ? kept->second.get() : nullptr;
  if (plan == nullptr) {
    plan = pg::call([&] { return SPI_prepare(statement.sql.c_str(), 0, nullptr); });
    if (keeps_plan) {
      pg::call([&] { SPI_keepplan(plan); });
      cache_.plans.emplace(statement.sql, PlanCache::Handle(plan, SPI_freeplan));
    }
  }

  Receiver receiver(visit);
  SPIExecuteOptions options{};
  options.dest = receiver.get();
  options.read_only = statement.moment == Moment::kBefore;  // which makes SPI use the active snapshot
  return pg::call([&] {
    if (options.read_only) {
      PushCopiedSnapshot(GetTransactionSnapshot());
      GetActiveSnapshot()->curcid = FirstCommandId;
    }
    const int code = SPI_execute_plan_extended(plan, &options);
    if (code < 0) elog(ERROR, "SPI failed: %s", SPI_result_code_string(code));
    const std::uint64_t processed = SPI_processed;
    if (options.read_only) PopActiveSnapshot();
    SPI_finish();
    return processed;
  });
}

}  // namespace cdc::queries
