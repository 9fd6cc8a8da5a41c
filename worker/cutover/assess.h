// Finds the rows that are in the way of a plan. A check that has a proof (precheck/README.md) reads only the logged
// rows, and any other reads them all.
#pragma once

#include "worker/cutover/plan.h"

namespace cdc::cutover {

// Makes items blocked, or done if they are prepared and nothing is in their way. It writes nothing. The result is
// certain only if the tables are locked.
void assess(Plan& plan);

}  // namespace cdc::cutover
