// Lets `SELECT * FROM as_of(...) WHERE id = 7` read only that key's records. PostgreSQL tells a function nothing of the
// conditions on its result, so a planner support function copies the simple ones into further arguments of the call.
// The executor still checks every condition, so they only have to let through at least the matching rows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/history/reading.h"

struct FunctionCallInfoBaseData;
struct Node;

namespace cdc::recovery {

// The column equals the value, or an element of it if it is an array.
struct ColumnCondition {
  std::int16_t attribute = 0;
  pg::Param value;
};

void pass_conditions(Node* support_request);  // it may longjmp
std::vector<ColumnCondition> passed_conditions(FunctionCallInfoBaseData* call);

// The values of `key` in all records of the rows that can match, as JSON. Nothing unless the conditions fix a whole
// key.
std::optional<std::vector<std::string>> recorded_keys(Oid target, std::span<const history::Slice> slices,
                                                      std::span<const ColumnCondition> conditions);

}  // namespace cdc::recovery
