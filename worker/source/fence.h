// The fence before a read. MySQL writes a transaction to the binlog before InnoDB commits it, so for a moment the
// stream has a change that SELECT does not see. A chunk read in that moment would overwrite the newer row. These
// functions wait until the moment has passed, and throw an Error of kind kBusy after about a second.
#pragma once

#include <string_view>

#include "worker/binlog/gtid.h"
#include "worker/binlog/position.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

// Waits until every transaction up to `position` is visible to SELECT. Returns false if the server cannot tell, as a
// busy MySQL without GTIDs cannot: then each key range must be probed before it is read.
// `known` is any checkpoint of this server at or before the position, or an empty one. The binlog between the two may
// have to be read, so a near one is cheaper.
bool await_visible(Connection& connection, const binlog::Position& position, const Checkpoint& known);

// Waits for the open transactions that have changed rows in a key range, by taking and at once releasing shared row
// locks. `from` names the table and its index.
void probe(Connection& connection, std::string_view columns, std::string_view from, std::string_view condition);

// MySQL's transactions that have a GTID but have not ended.
binlog::GtidSet owned_gtids(Connection& connection);

// MariaDB's: inside a consistent snapshot, its exact position; otherwise, that of the last visible commit.
binlog::Position snapshot_position(Connection& connection);

}  // namespace cdc::source
