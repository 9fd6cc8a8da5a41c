// Compares a target with its source tables, as they are at the stream's position, and brings its indexes and comments
// in line. What is quick is done at once, and the rest becomes jobs.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::upkeep {

// For the worker, in a transaction. False if it has to be repeated, as after a lock timeout. Other errors are events.
bool review_target(catalog::SourceId source, Oid target);

}  // namespace cdc::upkeep
