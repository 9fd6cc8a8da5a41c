// The results of continuous queries become materialized views of the same name. A view is filled from its result's
// rows, so the pause grows with the result and not with the tables that the query reads.
#pragma once

#include <set>
#include <vector>

#include "worker/catalog/queries.h"
#include "worker/cutover/plan.h"

namespace cdc::cutover {

void add_result_items(Plan& plan);

struct EndedQuery {
  catalog::ContinuousQuery query;
  bool is_current = false;  // its result is not waiting to be built
  std::set<Oid> targets;    // that it reads, also through other results
};
// Removes all of the source's queries, and returns those that are to become views. The others' results stay as tables.
std::vector<EndedQuery> end_queries(const Plan& plan);

// Call it once the inputs hold only live rows, and in the order of end_queries().
void materialize(const EndedQuery& ended);

}  // namespace cdc::cutover
