#include "worker/catalog/status.h"

#include "worker/catalog/slots.h"
#include "worker/catalog/version.h"
#include "worker/catalog/words.h"

namespace cdc::catalog {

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

}  // namespace cdc::catalog
