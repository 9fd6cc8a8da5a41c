// Where a new source begins.
#pragma once

#include <string_view>

#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

// `text` is latest, earliest, file:position, a GTID set (start after it), or a timestamp (start with the first
// transaction at or after it): YYYY-MM-DD[ HH:MM[:SS[.F]]][Z|+HH[:MM]], in UTC unless it has an offset.
Checkpoint resolve_start(Connection& connection, std::string_view text);

}  // namespace cdc::source
