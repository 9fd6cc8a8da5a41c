// Set-based SQL for a target whose rows lie elsewhere: foreign tables and partitions, Citus, TimescaleDB.
#pragma once

#include <memory>

#include "worker/apply/store.h"

namespace cdc::apply {

// The statements run as the current role, which must be restricted, and current at every call.
std::unique_ptr<Store> open_sql_store(const Target& target, const Change*& at_work);

}  // namespace cdc::apply
