// The SELECT of each kind of stage. `rows` and the like are SELECTs too, which stand for the stage's inputs.
#pragma once

#include <string>

#include "worker/queries/plan.h"

namespace cdc::queries {

// The stage's `columns`, from its state table if it has one.
std::string read_sql(const Stage& stage);
// The `stored` columns of a stage with a state table, from all rows of its input.
std::string fill_sql(const Stage& stage);

// A kMap or kLookup over rows with a weight, which it passes on.
std::string weighted_sql(const Stage& stage, const std::string& rows);
// A kJoin over two sets of rows, one of which has a weight. `kind` is JOIN or LEFT JOIN.
std::string weighted_join_sql(const Stage& join, const std::string& left, const char* kind, const std::string& right);
// The rows of one side of an outer join, which have a weight, that match none of the other side.
std::string unmatched_sql(const Plan& plan, const Stage& join, const std::string& rows, const Stage& other);

// The `stored` columns of a kTotals over rows with a weight. If `are_totals`, the rows have those columns themselves.
std::string totals_sql(const Stage& totals, const std::string& rows, bool are_totals);
// The `stored` columns of a kGroups, for the groups in `keys`.
std::string groups_sql(const Stage& stage, const std::string& keys);
std::string group_keys_sql(const Stage& stage, const std::string& rows);

}  // namespace cdc::queries
