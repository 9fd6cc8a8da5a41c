// The way back from a Datum of a column's natural type to the source's Value, to name a row to MySQL.
#pragma once

#include <optional>

#include "worker/binlog/value.h"
#include "worker/pg/types.h"
#include "worker/schema/table.h"

namespace cdc::values {

// Nothing if the Datum may be a replacement, or is not one that the column can hold.
std::optional<binlog::Value> source_value(const schema::Column& column, Datum datum, binlog::Arena& arena);

}  // namespace cdc::values
