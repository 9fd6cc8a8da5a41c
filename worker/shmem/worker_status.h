// The status that a worker publishes in shared memory, and how it learns that its configuration has changed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "worker/shmem/slots.h"

namespace cdc::shmem {

enum class State { kStarting, kStreaming, kPaused, kRetrying, kFailed };

struct Status {
  State state = State::kStarting;
  // The version of the source's configuration that the worker ran under. If the catalog has a newer one, users see
  // `starting`.
  std::int64_t version = 0;
  std::string last_error;
  // The target holds all that the source had committed by then. Lag is the time since, and 0 while `caught_up`.
  TimestampTz current_as_of = 0;
  bool caught_up = false;
  std::optional<std::int64_t> lag_bytes;
  int pid = 0;
};

void publish_status(const Status& status);  // for this worker's source
// Of a source of this database. Nothing if it has no slot.
std::optional<Status> slot_status(SourceId id);
// Whether the launcher has looked for sources in every database, so that a slot that is missing will not come.
bool all_scanned();

std::string_view to_string(State state);

// True once after each commit that configured this worker's source, or changed a foreign server, a user mapping or a
// role. Such a commit also sets the worker's latch. Once lock_for_worker has returned, no earlier commit is missed.
// It is cheap, and needs no transaction.
bool take_configuration_change();

}  // namespace cdc::shmem
