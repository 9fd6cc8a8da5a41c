// Types of other extensions, which have no fixed OID and may be in any schema.
#pragma once

#include "worker/pg/types.h"

namespace cdc::values {

Oid find_citext();  // 0 if the extension is not installed
bool is_citext(Oid type);
bool is_postgis(Oid type);  // geometry or geography

}  // namespace cdc::values
