// Two keys of the source can become one where a value is replaced, as 'a\0' and 'a\xFF' do. The second row would then
// overwrite the first in silence, so every key that has or could be a replacement is registered.
#pragma once

#include <span>

#include "worker/apply/key_claims.h"
#include "worker/binlog/value.h"
#include "worker/dispatch/dispatcher.h"

namespace cdc::dispatch {

using apply::KeyCollision;

// `row` is what `values` were converted to.
void claim_key(Dispatcher& dispatcher, ActiveMapping& active, std::span<const binlog::Value> values,
               const values::Row& row);
void release_key(Dispatcher& dispatcher, ActiveMapping& active, const values::Row& row);

}  // namespace cdc::dispatch
