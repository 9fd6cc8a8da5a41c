// Version 0.1.0 stored definitions with unchecked guesses in them, and left out each collation that it took for the
// default. Only the source can complete them, so the worker does it once, before it applies anything, whether they came
// through ALTER EXTENSION UPDATE or a dump.
#pragma once

#include "worker/ddl/follow.h"

namespace cdc::ddl {

// A table resyncs only if its foreign keys or TIMESTAMP columns turn out wrong, or a cascade's collation is not found.
void check_old_definitions(const Context& context);

}  // namespace cdc::ddl
