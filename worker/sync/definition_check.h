// Whether the tracked definition of a table is still the source's, asked before a resync and after a failed read.
#pragma once

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::sync {

// Throws a source::Error of kind kChanged if the definition differs. DDL under sql_log_bin = 0 can leave the binlog's
// table maps as they were, as when it swaps two columns of one type. A user then runs resync, which therefore must not
// trust the tracked definition.
void require_same_definition(source::Connection& connection, const schema::Table& tracked);

// Whether an out-of-date definition may be the cause of this error of a SELECT.
bool may_be_stale(source::Connection& connection, const schema::Table& tracked, const source::Error& error);

}  // namespace cdc::sync
