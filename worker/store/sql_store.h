// Set-based SQL for a target whose rows lie elsewhere: foreign tables and partitions, Citus, TimescaleDB.
#pragma once

#include <memory>

#include "worker/store/store.h"

namespace cdc::store {

// The statements run as the current role, which must be restricted, and current at every call.
std::unique_ptr<Store> open_sql_store(const TargetInfo& target, const Change*& current_change);

}  // namespace cdc::store
