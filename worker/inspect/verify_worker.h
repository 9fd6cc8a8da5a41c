// How far the worker has brought one mapping, as verify sees it from another backend.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/catalog/mappings.h"

namespace cdc::inspect {

// What the worker has been asked to read from the source, and has not yet written.
struct Owed {
  std::int64_t scan = 0;     // the last one asked for; 0 if it is done
  std::int64_t pending = 0;  // the id of the last pending key; 0 if there is none
};

struct Standing {
  source::Checkpoint checkpoint;
  Owed owed;  // at that checkpoint, or later
};
// Raises if the mapping is failed or gone: the checkpoint then says nothing about its target.
Standing read_standing(const catalog::Mapping& mapping);

enum class Patience {
  kBrief,  // a few seconds
  kWhileItMoves,
};
// Waits until the worker has passed the position, and has then written what it owed. Where it does not get on, returns
// at once or within seconds with the reason, such as "the source is paused".
std::optional<std::string> await_worker(const catalog::Mapping& mapping, const binlog::Position& position,
                                        Patience patience);

}  // namespace cdc::inspect
