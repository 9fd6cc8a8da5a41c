// A worker's state on its way through shared memory.
#include "worker/catalog/status.h"

#include "worker/catalog/shared.h"
#include "worker/catalog/slots.h"
#include "worker/catalog/version.h"
#include "worker/catalog/words.h"

#include "worker/pg/postgres.h"

namespace cdc::catalog {
namespace {

std::optional<Status> slot_status(SourceId id) {
  if (!is_preloaded()) return std::nullopt;
  const shared::Lock lock;
  const shared::Slot* slot = shared::find_slot(MyDatabaseId, id);
  if (slot == nullptr) return std::nullopt;
  Status status;
  status.state = slot->state;
  status.version = slot->version;
  status.last_error = slot->last_error.data();
  status.current_as_of = slot->current_as_of;
  status.caught_up = slot->caught_up;
  status.lag_bytes = slot->lag_bytes;
  status.pid = slot->pid;
  return status;
}

bool all_scouted() {
  const shared::Lock lock;
  return shared::header->all_scouted;
}

}  // namespace

void publish_status(const Status& status) {
  const shared::Lock lock;
  shared::Slot& slot = *shared::own_slot;
  slot.state = status.state;
  slot.version = status.version;
  shared::store_error(slot, status.last_error);
  slot.current_as_of = status.current_as_of;
  slot.caught_up = status.caught_up;
  slot.lag_bytes = status.lag_bytes;
}

Status observe(const SourceSummary& source) {
  // Asked first: a slot that is still missing afterwards will not come.
  const bool settled = !is_preloaded() || all_scouted();
  const std::optional<Status> published = slot_status(source.id);
  Status status = published.value_or(Status());
  status.last_error = storable(status.last_error);
  status.caught_up = status.caught_up && status.state == State::kStreaming && !source.paused;
  if (status.current_as_of == 0) status.current_as_of = last_committed_at(source.id);
  if (const std::optional<pg::Error> mismatch = catalog_mismatch()) {
    status.state = source.paused ? State::kPaused : State::kFailed;
    status.last_error = pg::describe(*mismatch);
  } else if (source.paused) {
    status.state = State::kPaused;
  } else if (!published && settled) {
    status.state = State::kFailed;
    status.last_error = pg::describe(is_preloaded() ? no_status_slot() : not_preloaded());
  } else if (status.version < source.version || status.state == State::kPaused) {
    status.state = State::kStarting;
  }
  return status;
}

Status observe(const Source& source) {
  return observe(SourceSummary{source.id, source.owner, source.paused, source.version});
}

std::string_view to_string(State state) {
  constexpr std::array<std::string_view, 5> kWords{"starting", "streaming", "paused", "retrying", "failed"};
  return kWords.at(static_cast<std::size_t>(state));
}

bool take_configuration_change() {
  std::atomic<bool>& changed = shared::own_slot->changed;
  return changed.load() && changed.exchange(false);
}

}  // namespace cdc::catalog
