// Derives each stage's changes from those of its inputs, and brings the state tables up to date on the way.
#pragma once

#include <map>

#include "worker/queries/capture.h"
#include "worker/queries/plan.h"
#include "worker/queries/round.h"

namespace cdc::queries {

using Captures = std::map<int, Capture>;  // by the number of their stage

// The changes of the plan's result. It empties the captures. Call it once in a transaction, after its last write to the
// inputs, and as the query's owner.
Delta calculate_delta(Round& round, const Plan& plan, Captures& captures);

}  // namespace cdc::queries
