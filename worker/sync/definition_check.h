// Whether the tracked definition of a table is still the source's, asked before a resync and after a failed read.
#pragma once

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::sync {

// DDL under sql_log_bin = 0 can leave the table maps as they were, as when it swaps two columns of one type. A resync
// is what a user then reaches for, so it must not trust the tracked definition. Throws a source::Error of kind
// kChanged.
void require_same_definition(source::Connection& connection, const schema::Table& tracked);

// Whether reading the definition again could mend this error of a SELECT.
bool may_be_stale(source::Connection& connection, const schema::Table& tracked, const source::Error& error);

}  // namespace cdc::sync
