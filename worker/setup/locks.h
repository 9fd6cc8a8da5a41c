// Exclusive locks for DDL on relations that users are reading.
//
// A request for an exclusive lock makes later readers queue behind it. That is the only way past readers whose queries
// overlap, and it is pure harm behind a transaction that stays open. So the worker waits briefly at first, and never
// again for a transaction that has outlasted one wait. Only when those have ended, and others hold the lock in their
// place, does it wait longer. Each failure is a lock error that names the holders, and the worker retries as usual.
#pragma once

#include <vector>

#include "worker/pg/types.h"

namespace cdc::setup {

// Takes AccessExclusiveLock on each relation, in this order. In a user's session, its own lock_timeout applies.
void lock_exclusively(const std::vector<Oid>& relations);

// Locks a table, its partitions and all views over them. A query locks a view before the tables below it, so the
// other order would deadlock with every reader of a view that the DDL goes on to change.
void lock_for_ddl(Oid table);

// Keeps other sources from changing the columns of a route's target, or what their shards write to it. It is no lock
// on the table, and conflicts only with itself.
void lock_shards(Oid target);

}  // namespace cdc::setup
