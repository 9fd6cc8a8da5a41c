// SHOW CREATE TABLE prints each character beyond U+FFFF in an ENUM or SET label or a default as "?", and rounds FLOAT
// defaults. This recovers the exact values with SELECTs.
#pragma once

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::source {

// A label that cannot be recovered becomes kUnknownLabel, and such a default stays an expression.
void reveal_labels_and_defaults(Connection& connection, schema::Table& table);

}  // namespace cdc::source
