// How far the worker has brought one mapping, as verify sees it from another backend.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/catalog/mappings.h"

namespace cdc::inspect {

// The scans and refetches that have been requested for a mapping, and have not ended.
struct Outstanding {
  std::int64_t scan = 0;     // the number of the last scan requested; 0 if it has ended
  std::int64_t refetch = 0;  // the last id in sync_pending; 0 if there is none
};

struct WorkerProgress {
  source::Checkpoint checkpoint;
  Outstanding outstanding;  // at that checkpoint, or later
};
// Raises if the mapping is failed or gone: the checkpoint then says nothing about its target.
WorkerProgress read_worker_progress(const catalog::Mapping& mapping);

enum class Patience {
  kBrief,         // a few seconds
  kWhileItMoves,  // for as long as it makes progress
};
// Waits until the worker has passed the position, and has then finished what was outstanding. If it does not advance,
// this returns within seconds with the reason, such as "the source is paused".
std::optional<std::string> await_worker(const catalog::Mapping& mapping, const binlog::Position& position,
                                        Patience patience);

}  // namespace cdc::inspect
