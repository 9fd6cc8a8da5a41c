// Builds the graph of cascading foreign keys between the tables of a registry.
#pragma once

#include <span>

#include "worker/dispatch/table_registry.h"

namespace cdc::dispatch {

// Sets the tables' children, parents, descendants and ancestors anew, and clears their lookups. `tables` must include
// every table that a cascading foreign key connects, or has connected, with one of them.
void connect_references(TableRegistry& registry, std::span<Table* const> tables);

}  // namespace cdc::dispatch
