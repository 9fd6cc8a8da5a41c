// What a worker says of itself in shared memory, and how it learns that its configuration changed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "worker/catalog/source_summary.h"
#include "worker/catalog/sources.h"

namespace cdc::catalog {

enum class State { kStarting, kStreaming, kPaused, kRetrying, kFailed };

struct Status {
  State state = State::kStarting;
  std::int64_t version = 0;  // of the configuration that led to this state; with an older one, it reads as starting
  std::string last_error;
  // The target holds all that the source had committed by then. Lag is the time since, and 0 while `caught_up`.
  TimestampTz current_as_of = 0;
  bool caught_up = false;
  std::optional<std::int64_t> lag_bytes;
  int pid = 0;
};

void publish_status(const Status& status);  // for this worker's source
// The state as users see it: the catalog decides whether it is paused, and a source that has no slot, or waits for an
// update of the extension, has failed.
Status observe(const SourceSummary& source);
Status observe(const Source& source);
std::string_view to_string(State state);

// True once after each commit that configured this worker's source, or changed a foreign server, a user mapping or a
// role. Such a commit also sets the worker's latch. Once lock_for_worker has returned, no earlier commit is missed.
// It is cheap, and needs no transaction.
bool take_configuration_change();

}  // namespace cdc::catalog
