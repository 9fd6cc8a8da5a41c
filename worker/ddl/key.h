// Prepares a target's rows for a new key. The source guarantees uniqueness only among the rows that it still has: rows
// that `soft` marked or `ignore` kept may repeat a key, and rows that await a resync may have NULL in it.
#pragma once

#include <string>
#include <vector>

#include "worker/ddl/altered_target.h"

namespace cdc::ddl {

// `key` is the target's columns. Throws NeedsEmptying if live rows do not fit it.
void require_live_rows_fit(const AlteredTarget& target, const std::vector<std::string>& key);

// Where rows share a key, all but the live one get NULL in its last column, whose value moves to a _former column.
void make_room_for_key(AlteredTarget& target, const std::vector<std::string>& key);

}  // namespace cdc::ddl
