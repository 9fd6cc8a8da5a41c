// The stages for GROUP BY, DISTINCT and aggregates.
#pragma once

#include <string>
#include <vector>

#include "worker/queries/plan.h"

namespace cdc::queries {

struct Aggregate {
  // How it follows a change, from the cheapest way to the dearest.
  enum class Kind {
    kCount,
    kSum,  // of an exact type, as is kAverage
    kAverage,
    kExtreme,  // min, max, bool_and and the like: only the least and the greatest value matter
    kOther,    // the group is read again
  };
  Kind kind = Kind::kOther;
  std::string function;  // for kExtreme, its name
  Value call;            // all of it, for kOther
  Value argument;        // NULL for a row that FILTER leaves out
  bool is_distinct = false;
};

struct Grouping {
  Stage* stage = nullptr;
  Columns groups;                   // for each of the grouped values
  std::vector<std::string> values;  // for each aggregate
};

// With no `by`, there is always exactly one row.
Grouping group(Plan& plan, Stage* rows, const std::vector<Value>& by, const std::vector<Aggregate>& aggregates);

// Adds a kGroups on `rows`, which must have a state table with the column `hash`. `order` goes into the index by which
// its groups are found.
Stage& add_groups(Plan& plan, Stage* rows, const Columns& groups, const Column& hash, const std::string& order);

// What tells the groups apart in a result. 'Ann' and 'ann' in citext print differently, and are one group.
Columns key_of_groups(const Plan& plan, const Columns& groups, const Column& hash);

}  // namespace cdc::queries
