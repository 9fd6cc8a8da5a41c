// The writer's rights. Writing through the executor checks nothing, so every flush asks here first.
#pragma once

#include <string>

#include "worker/store/target_info.h"

namespace cdc::store {

// Each raises with the GRANT to run. A `writer` of 0 may do anything: the table is the extension's own.
void require_read_and_write(const TargetInfo& target, Oid writer);
void require_delete(const TargetInfo& target, Oid writer);
void require_append(const TargetInfo& target, Oid writer);

}  // namespace cdc::store
