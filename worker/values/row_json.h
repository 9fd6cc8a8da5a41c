// A Row as jsonb, for history, peek and trace_row.
#pragma once

#include <span>
#include <string>

#include "worker/values/row.h"

namespace cdc::values {

// An object of the row's values and NULLs, each as to_jsonb() gives it. All three have one entry for each column.
Datum to_jsonb(std::span<const std::string> names, std::span<const Oid> types, const Row& row);

}  // namespace cdc::values
