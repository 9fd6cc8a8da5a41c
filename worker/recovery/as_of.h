// as_of: a target's live rows at a moment, in today's columns. The caller needs SELECT on the history.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>

#include "worker/recovery/key_lookup.h"

namespace cdc::recovery {

// A time, or the text of a transaction's position or GTID. PostgreSQL takes a quoted time for text, so that works too.
using WantedMoment = std::variant<TimestampTz, std::string>;

// `row` gets a value for each of the target's columns that is not dropped. The caller has locked the target.
using RowVisitor = std::function<void(std::span<const Datum> values, std::span<const bool> nulls)>;
void as_of(Oid target, const WantedMoment& moment, std::span<const ColumnCondition> conditions, const RowVisitor& row);

}  // namespace cdc::recovery
