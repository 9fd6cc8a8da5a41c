// Runs a plan's DDL, in the final transaction. For what is prepared, it reads no row.
#pragma once

#include "worker/cutover/plan.h"

namespace cdc::cutover {

// The targets must be locked exclusively, and assess() must have found nothing in the way under that lock: constraints
// are declared valid on its word.
void apply_plan(const Plan& plan);

}  // namespace cdc::cutover
