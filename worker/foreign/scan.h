// The executor's callbacks for a foreign table. README.md has the states of a scan.
#pragma once

struct FdwRoutine;

namespace cdc::foreign {

void set_scan_callbacks(FdwRoutine& routine);

}  // namespace cdc::foreign
