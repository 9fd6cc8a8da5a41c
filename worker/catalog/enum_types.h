// The table enum_type: the enum types that the extension has created (setup/enum_types.h).
#pragma once

#include "worker/pg/types.h"

namespace cdc::catalog {

void record_enum_type(Oid type);
bool is_own_enum_type(Oid type);

// Drops those that nothing uses. Do not call it between the creation of a type and that of its column.
void drop_unused_enum_types();

// Call it from the sql_drop event trigger.
void forget_dropped_enum_types();

}  // namespace cdc::catalog
