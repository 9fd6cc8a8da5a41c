// mysql_cdc.erase(). The caller needs no right on the source, only those to read and delete what is erased. It holds
// the sources' configuration locks, so their workers wait, and afterwards forget what they had in memory.
#pragma once

#include <cstdint>
#include <string>

#include "worker/pg/types.h"

namespace cdc::recovery {

// `key` is JSON text. Returns the number of rows and records that were deleted.
std::uint64_t erase(Oid target, const std::string& key);

}  // namespace cdc::recovery
