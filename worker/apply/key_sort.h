// Sorts a batch by the target's key, which brings the changes to one row together and walks the index in order.
#pragma once

#include <span>
#include <vector>

#include "worker/apply/change.h"
#include "worker/apply/target.h"

namespace cdc::apply {

// Changes to one key keep their order. Sets each change's group, counting from 0.
std::vector<const Change*> sort_by_key(const Target& target, std::span<Change> changes);

}  // namespace cdc::apply
