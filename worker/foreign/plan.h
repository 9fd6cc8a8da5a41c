// The planner's callbacks for a foreign table. What they learn from MySQL decides only the costs, so a plan stays right
// when MySQL's table changes.
#pragma once

struct FdwRoutine;

namespace cdc::foreign {

void set_plan_callbacks(FdwRoutine& routine);

}  // namespace cdc::foreign
