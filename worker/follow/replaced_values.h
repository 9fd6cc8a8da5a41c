// Some changes of a column alter only the rows with one particular value: NOT NULL replaces NULLs, AUTO_INCREMENT
// replaces zeros, and a zero date is NULL in a nullable column but -infinity in any other. Mostly there is no such row.
// The target is at the statement's position, so it can tell, and spare the table a resync.
#pragma once

#include <string>

#include "worker/follow/change.h"
#include "worker/follow/follow.h"
#include "worker/follow/target.h"

namespace cdc::follow {

// Why the mapping must resync; empty if it need not. The target has its new columns already.
std::string replaced_values(const Context& context, const Target& target, const Change& change);

}  // namespace cdc::follow
