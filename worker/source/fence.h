// A transaction is in the binlog a moment before SELECT sees it, so "note the position, then read" can lose its rows.
// These wait out that moment. Each throws an Error of kind kBusy after about a second.
#pragma once

#include <string_view>

#include "worker/binlog/gtid.h"
#include "worker/binlog/position.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

// Waits until all up to a position that the binlog has reached is visible. False where the server cannot tell, which
// is a busy MySQL without GTIDs: there, each range must be probed before it is read.
// `known` is any checkpoint of this server up to the position, or an empty one. The nearer, the less may have to be
// read.
bool await_visible(Connection& connection, const binlog::Position& position, const Checkpoint& known);

// Waits for the transactions that have changed rows of a range. `from` names the table and its index.
void probe(Connection& connection, std::string_view columns, std::string_view from, std::string_view condition);

// MySQL's transactions that have a GTID but have not ended.
binlog::GtidSet owned_gtids(Connection& connection);

// MariaDB's: inside a consistent snapshot, its exact position; otherwise, that of the last visible commit.
binlog::Position snapshot_position(Connection& connection);

}  // namespace cdc::source
