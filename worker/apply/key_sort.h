// Sorts a batch by the target's key, which brings the changes to one row together and walks the index in order.
#pragma once

#include <span>
#include <vector>

#include "worker/store/change.h"
#include "worker/store/target_info.h"

namespace cdc::apply {

// Changes to one key keep their order. Sets each change's group, counting from 0.
std::vector<const store::Change*> sort_by_key(const store::TargetInfo& target, std::span<store::Change> changes);

}  // namespace cdc::apply
