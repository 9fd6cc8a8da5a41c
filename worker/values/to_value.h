// The inverse of the Converter: from a Datum of a column's natural type to the MySQL value, used to look a row up in
// the source.
#pragma once

#include <optional>

#include "worker/binlog/value.h"
#include "worker/pg/types.h"
#include "worker/schema/table.h"

namespace cdc::values {

// Nothing if the Datum may stand for a replaced value (U+FFFD, -infinity), or the column cannot hold it.
std::optional<binlog::Value> source_value(const schema::Column& column, Datum datum, binlog::Arena& arena);

}  // namespace cdc::values
