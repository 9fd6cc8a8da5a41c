// Checks the privileges of the source's writer role. Direct writes skip ExecCheckPermissions and row-level security, so
// every flush must call these first.
#pragma once

#include <string>

#include "worker/store/target_info.h"

namespace cdc::store {

// Each raises an error with the GRANT to run. A `writer` of InvalidOid skips the check, for tables that the extension
// owns.
void require_read_and_write(const TargetInfo& target, Oid writer);
void require_delete(const TargetInfo& target, Oid writer);
void require_append(const TargetInfo& target, Oid writer);

}  // namespace cdc::store
