// The table that users read: the query's columns, _cdc_key, and what its delete mode needs.
#pragma once

#include <cstdint>

#include "worker/catalog/queries.h"
#include "worker/queries/bag_writer.h"
#include "worker/queries/plan.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"

namespace cdc::queries {

// The result as setup/ knows a target, whose marks and live view work the same way. DDL is checked against `acting`.
catalog::Mapping as_mapping(const catalog::ContinuousQuery& query, Oid acting);

// Sets `query.target`.
void create_result(catalog::ContinuousQuery& query, const setup::RelationName& name, const Plan& plan);
// Adds the columns that `query.on_delete` needs, or renames the marks, and notes their names in `query`.
void fit_to_delete_mode(catalog::ContinuousQuery& query, Oid acting, const setup::MarkNames& marks);
// Gives the columns the types that the query now returns.
void fit_to_plan(const catalog::ContinuousQuery& query, const Plan& plan);

BagTable result_table_of(const catalog::ContinuousQuery& query);

// Evaluates changes of the plan's result as the current role, and writes them as the table's owner. With `replaces`,
// they are all of the query's rows, and the table's other rows go. Returns how many rows it wrote.
std::int64_t write_result(Round& round, const catalog::ContinuousQuery& query, const Plan& plan, const Delta& delta,
                          bool replaces);

}  // namespace cdc::queries
