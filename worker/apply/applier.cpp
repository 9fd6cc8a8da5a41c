// Owns the Feeds, and bounds what their batches hold.
#include "worker/apply/applier.h"

#include <algorithm>
#include <vector>

#include "worker/apply/feed.h"

namespace cdc::apply {
namespace {

// A larger batch folds more and walks an index more densely, but falls out of the processor's caches.
constexpr std::size_t kBatchBytes = std::size_t{16} << 20;
constexpr std::size_t kBatchChanges = 65536;
// Opening a target costs as much as several changes, so batches that are spread over many may hold more.
constexpr std::size_t kTargetsPerShare = 200;
constexpr std::size_t kMostShares = 3;

}  // namespace

struct Applier::State {
  Batches batches;
  std::vector<std::unique_ptr<Feed>> feeds;
};

Applier::Applier(catalog::Source source, Incomplete incomplete) : state_(std::make_unique<State>()) {
  state_->batches.source = std::move(source);
  state_->batches.incomplete = std::move(incomplete);
}

Applier::~Applier() = default;

Feed& Applier::add_feed(const catalog::Mapping& mapping, const schema::Table& table) {
  return *state_->feeds.emplace_back(make_feed(state_->batches, mapping, table));
}

MemoryContext Applier::memory() const { return state_->batches.memory.get(); }

void Applier::flush_if_full() {
  Batches& batches = state_->batches;
  const std::size_t shares = std::min(1 + batches.waiting.size() / kTargetsPerShare, kMostShares);
  if (batches.changes < shares * kBatchChanges && batches.memory.size() < shares * kBatchBytes) return;
  batches.flush();
  batches.free();
}

void Applier::flush() { state_->batches.flush(); }

void Applier::end_transaction() {
  Batches& batches = state_->batches;
  batches.flush();
  batches.leave();
  batches.free();
}

}  // namespace cdc::apply
