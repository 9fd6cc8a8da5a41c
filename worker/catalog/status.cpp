// Merges the status in shared memory with the catalog, which alone decides whether a source is paused.
#include "worker/catalog/status.h"

#include "worker/catalog/version.h"
#include "worker/catalog/words.h"
#include "worker/shmem/slots.h"

namespace cdc::catalog {

shmem::Status observe(const SourceSummary& source) {
  // Read before the slot: if the launcher had seen every database by then, a slot that is still missing will not
  // appear.
  const bool settled = !shmem::is_preloaded() || shmem::all_scanned();
  const std::optional<shmem::Status> published = shmem::slot_status(source.id);
  shmem::Status status = published.value_or(shmem::Status());
  status.last_error = storable(status.last_error);
  status.caught_up = status.caught_up && status.state == shmem::State::kStreaming && !source.paused;
  if (status.current_as_of == 0) status.current_as_of = last_committed_at(source.id);
  if (const std::optional<pg::Error> mismatch = catalog_mismatch()) {
    status.state = source.paused ? shmem::State::kPaused : shmem::State::kFailed;
    status.last_error = pg::describe(*mismatch);
  } else if (source.paused) {
    status.state = shmem::State::kPaused;
  } else if (!published && settled) {
    status.state = shmem::State::kFailed;
    status.last_error = pg::describe(shmem::is_preloaded() ? shmem::no_status_slot() : shmem::not_preloaded());
  } else if (status.version < source.version || status.state == shmem::State::kPaused) {
    status.state = shmem::State::kStarting;
  }
  return status;
}

shmem::Status observe(const Source& source) {
  return observe(SourceSummary{source.id, source.owner, source.paused, source.version});
}

}  // namespace cdc::catalog
