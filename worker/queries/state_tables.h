// The tables mysql_cdc.query_<id>_<stage>, in which stages keep their rows. They belong to the query's owner, and hold
// only what follows from the inputs' live rows.
#pragma once

#include <string>

#include "worker/catalog/queries.h"
#include "worker/queries/plan.h"

namespace cdc::queries {

void name_state_tables(Plan& plan, catalog::QueryId query);

// Differs if tables that were filled by one plan are of no use to the other. A rename of an input does not change it.
std::string signature_of(const catalog::ContinuousQuery& query, const Plan& plan);

// Computes them in full. It needs a QueryScope. Unless `is_new_plan`, the tables that exist are reused, which takes no
// lock that pg_dump would hold up.
void fill_state_tables(const catalog::ContinuousQuery& query, const Plan& plan, bool is_new_plan);
void drop_state_tables(catalog::QueryId query);

}  // namespace cdc::queries
