// purge_history: deletes old records, with the caller's rights. Of those, the last record of each row that was live at
// that time stays, as the baseline of what follows.
#pragma once

#include <cstdint>

#include "worker/pg/types.h"

namespace cdc::recovery {

std::uint64_t purge_history(Oid target, TimestampTz before);  // returns how many it deleted

}  // namespace cdc::recovery
