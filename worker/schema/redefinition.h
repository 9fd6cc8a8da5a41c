// Which tables a statement bears on, for those who search a binlog and do not follow it.
#pragma once

#include "worker/schema/statement.h"

namespace cdc::schema {

// Whether the statement may change what the name stands for.
bool may_redefine(const Statement& statement, const TableName& name);

}  // namespace cdc::schema
