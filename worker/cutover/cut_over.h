// cut_over: catches up with a MySQL that takes no more writes, and then, all in the caller's transaction, turns the
// targets into an application's tables and removes the source.
#pragma once

#include <string>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::cutover {

// The deadline holds for catching up and for locks.
void cut_over(const std::string& source_name, TimestampTz deadline, const std::vector<std::string>& skip);

}  // namespace cdc::cutover
