// A column's default as a value.
#pragma once

#include <optional>

#include "worker/binlog/arena.h"
#include "worker/binlog/value.h"
#include "worker/schema/table.h"

namespace cdc::values {

// What MySQL gives the column where a row names no value (an insert's partial image; the old rows after ADD COLUMN).
// Nothing where only the server can tell: an expression, AUTO_INCREMENT, a generated column.
std::optional<binlog::Value> constant_default(const schema::Column& column, binlog::Arena& arena);

}  // namespace cdc::values
