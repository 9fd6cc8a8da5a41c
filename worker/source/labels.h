// SHOW CREATE TABLE prints each character beyond U+FFFF as "?". This finds out what was meant.
#pragma once

#include "worker/schema/table.h"
#include "worker/source/connection.h"

namespace cdc::source {

// A label that stays in doubt becomes kUnknownLabel, and such a default stays an expression.
void reveal_labels_and_defaults(Connection& connection, schema::Table& table);

}  // namespace cdc::source
