// Detects two source keys that become one target key because a value that PostgreSQL cannot hold was replaced: 'a\0'
// and 'a\xFF' both become 'a\uFFFD'. The second row would overwrite the first in silence. So each key that has a
// replaced value, or looks as if it had, is recorded with the source key that it belongs to.
#pragma once

#include <span>

#include "worker/apply/key_claims.h"
#include "worker/binlog/value.h"
#include "worker/dispatch/dispatcher.h"

namespace cdc::dispatch {

// Throws apply::KeyCollision if another source key has this row's target key. `row` is what `values` were converted to.
void claim_key(Dispatcher& dispatcher, ActiveMapping& active, std::span<const binlog::Value> values,
               const values::Row& row);
// The row no longer has that key.
void release_key(Dispatcher& dispatcher, ActiveMapping& active, const values::Row& row);

}  // namespace cdc::dispatch
