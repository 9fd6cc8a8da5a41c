// Owns the Feeds, and bounds what their batches hold.
#include "worker/apply/applier.h"

#include <vector>

#include "worker/apply/feed.h"

namespace cdc::apply {
namespace {

// A larger batch folds more and walks an index more densely, but falls out of the processor's caches.
constexpr std::size_t kBatchBytes = std::size_t{16} << 20;
constexpr std::size_t kBatchChanges = 65536;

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

void Applier::relieve() {
  Batches& batches = state_->batches;
  if (batches.changes < kBatchChanges && batches.memory.size() < kBatchBytes) return;
  batches.flush();
  batches.free();
}

void Applier::flush() { state_->batches.flush(); }

void Applier::end_transaction() {
  Batches& batches = state_->batches;
  batches.flush();
  for (Batch* batch : batches.entered) batch->leave();
  batches.entered.clear();
  batches.free();
}

}  // namespace cdc::apply
