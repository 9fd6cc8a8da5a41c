// Exclusive locks for DDL on relations that users are reading.
//
// While a request for AccessExclusiveLock waits, later readers queue behind it. That is the only way to get the lock
// among short queries that overlap, but behind a long transaction it only blocks the readers. So the worker first waits
// briefly, and does not wait again for a transaction that has outlasted one wait. It waits longer only when those have
// ended and others hold the lock instead. Each failure is a lock error that names the holders, and the worker retries
// as after any error.
#pragma once

#include <vector>

#include "worker/pg/types.h"

namespace cdc::setup {

// Takes AccessExclusiveLock on each relation, in this order. In a user's session, its own lock_timeout applies.
void lock_exclusively(const std::vector<Oid>& relations);

// Locks a table, its partitions and all views over them. A query locks a view before the tables below it, so the
// other order would deadlock with every reader of a view that the DDL goes on to change.
void lock_with_views(Oid table);
// The same, before the table is altered. It undoes what prepare_cutover has set up there, which could be in the way of
// the change, or be wrong after it.
void lock_for_ddl(Oid table);

// Keeps other sources from changing the columns of a route's target, or what their shards write to it. It is no lock
// on the table, and conflicts only with itself.
void lock_shards(Oid target);

}  // namespace cdc::setup
