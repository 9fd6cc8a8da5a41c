// A Store that uses set-based SQL, for targets that the table access method cannot write: foreign tables and
// partitions, Citus tables, TimescaleDB hypertables.
#pragma once

#include <memory>

#include "worker/store/store.h"

namespace cdc::store {

// The statements run as the current role, which must be the target's owner (pg::AsRole) at every call.
std::unique_ptr<Store> open_sql_store(const TargetInfo& target, const Change*& current_change);

}  // namespace cdc::store
