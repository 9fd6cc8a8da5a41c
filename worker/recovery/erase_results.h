// Removes what continuous queries have kept of an erased row. The current rows of a result follow from live rows, and
// so lack it already. That leaves the rows that `soft` and `ignore` keep, and all of a result that awaits a rebuild or
// has failed. Nothing records which inputs made a result's row, so it is told by the row's key or by one of its values.
#pragma once

#include <cstdint>
#include <vector>

#include "worker/recovery/erased_row.h"
#include "worker/recovery/value_finder.h"

namespace cdc::recovery {

// Call it once the row is deleted from its targets, with the sources locked. It deletes as the current role, and
// returns the number of rows.
std::uint64_t erase_in_results(const std::vector<ErasedRow>& rows, const ValueFinder& finder);

}  // namespace cdc::recovery
