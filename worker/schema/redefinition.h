// Which tables a DDL statement affects, for code that searches the binlog without applying it.
#pragma once

#include "worker/schema/statement.h"

namespace cdc::schema {

// Whether the statement may create, alter, rename or drop the table of that name.
bool may_redefine(const Statement& statement, const TableName& name);

}  // namespace cdc::schema
