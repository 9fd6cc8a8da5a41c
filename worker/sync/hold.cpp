// Writes a chunk's rows through the same converter and Feed as the stream's.
#include "worker/sync/hold.h"

#include <utility>

#include "worker/pg/transaction.h"
#include "worker/sync/pass.h"
#include "worker/sync/replaced_keys.h"

namespace cdc::sync {

Hold::Hold(Flows& flows, Flow& flow, source::Chunk chunk)
    : flows_(flows),
      flow_(flow),
      chunk_(std::move(chunk)),
      fates_(chunk_.size(), Fate::kHeld),
      repairs_before_(flows.feed(flow).repairs()) {}

std::optional<std::size_t> Hold::find(const std::string& identity) {
  if (places_.empty()) {
    const pg::Memory scratch;
    const pg::InMemory in_scratch(scratch.get());
    places_.reserve(chunk_.size());
    for (std::size_t row = 0; row < chunk_.size(); ++row) {
      std::string held;
      flows_.feed(flow_).identify(flow_.table->converter().convert(chunk_.row(row), flow_.table->key), held);
      places_.emplace(std::move(held), row);
    }
  }
  const auto found = places_.find(identity);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void Hold::drop(const std::string& identity) {
  if (const std::optional<std::size_t> row = find(identity)) fates_[*row] = Fate::kGivenUp;
}

void Hold::write_now(const std::string& identity, const binlog::Position& applied) {
  const std::optional<std::size_t> row = find(identity);
  if (!row || fates_[*row] != Fate::kHeld) return;
  fates_[*row] = Fate::kWrittenEarly;
  write(*row, origin_of_pass(flow_, applied));
}

void Hold::doubt(std::size_t row) {
  // A row that was written early may hold a foreign key that it got only after the cascade, which now takes it wrongly.
  if (std::exchange(fates_[row], Fate::kGivenUp) == Fate::kGivenUp) return;
  const pg::InMemory in_batch(flows_.applier().memory());
  flows_.read_again(flow_, flow_.table->converter().convert(chunk_.row(row), flow_.table->key));
}

void Hold::write(std::size_t row, const apply::Origin& origin) {
  const pg::InMemory in_batch(flows_.applier().memory());
  const apply::Row converted = flow_.table->converter().convert(chunk_.row(row));
  apply::Feed& feed = flows_.feed(flow_);
  claim_key(flows_, flow_, chunk_.row(row), converted);
  if (flow_.pass.sweeps) {
    identity_.clear();
    feed.identify(converted, identity_);
    flows_.see(flow_, identity_);
  }
  feed.put(converted, origin);
}

void Hold::write_rest(const binlog::Position& applied) {
  const apply::Origin origin = origin_of_pass(flow_, applied);
  for (std::size_t row = 0; row < chunk_.size(); ++row) {
    if (fates_[row] != Fate::kHeld) continue;
    write(row, origin);
    flows_.applier().relieve();
  }
  apply::Feed& feed = flows_.feed(flow_);
  feed.flush();
  if (feed.repairs() != repairs_before_) flow_.pass.differed = true;
  flows_.note_pass(flow_);
}

}  // namespace cdc::sync
