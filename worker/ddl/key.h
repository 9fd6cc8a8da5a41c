// Readies a target's rows for a new key. The source vouches only for the rows that it still has: marked and kept
// ones may repeat a key, and rows that wait for a resync may lack one.
#pragma once

#include <string>
#include <vector>

#include "worker/ddl/altered_target.h"

namespace cdc::ddl {

// `key` is the target's columns. Throws NeedsEmptying if live rows do not fit it.
void require_live_rows_fit(const AlteredTarget& target, const std::vector<std::string>& key);

// Where rows share a key, all but a live one get NULL in its last column, whose value moves to a spare column.
void make_room_for_key(AlteredTarget& target, const std::vector<std::string>& key);

}  // namespace cdc::ddl
