// Reads and writes the status in a source's worker slot.
#include "worker/shmem/worker_status.h"

#include <cassert>

#include "worker/shmem/shared.h"

#include "worker/pg/postgres.h"

namespace cdc::shmem {

std::optional<Status> slot_status(SourceId id) {
  if (!is_preloaded()) return std::nullopt;
  const shared::Lock lock;
  const shared::WorkerSlot* slot = shared::find_slot(MyDatabaseId, id);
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

bool all_scanned() {
  const shared::Lock lock;
  return shared::header->all_scanned;
}

void publish_status(const Status& status) {
  assert(shared::own_slot != nullptr);
  const shared::Lock lock;
  shared::WorkerSlot& slot = *shared::own_slot;
  slot.state = status.state;
  slot.version = status.version;
  shared::store_error(slot, status.last_error);
  slot.current_as_of = status.current_as_of;
  slot.caught_up = status.caught_up;
  slot.lag_bytes = status.lag_bytes;
}

std::string_view to_string(State state) {
  constexpr std::array<std::string_view, 5> kWords{"starting", "streaming", "paused", "retrying", "failed"};
  return kWords.at(static_cast<std::size_t>(state));
}

bool take_configuration_change() {
  assert(shared::own_slot != nullptr);
  std::atomic<bool>& changed = shared::own_slot->changed;
  return changed.load() && changed.exchange(false);
}

}  // namespace cdc::shmem
