// What queries put on their inputs: the indexes by which a changed row finds its partners, and a statement trigger that
// tells of writes which are not the worker's own. Queries share them, and the last one to go takes them along.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/queries.h"
#include "worker/queries/plan.h"

namespace cdc::queries {

bool has_write_trigger(Oid relation);

// Whether ensure_input_objects() would change nothing.
bool has_input_objects(const catalog::ContinuousQuery& query, const Plan& plan);
// Makes what is missing, and notes the inputs and indexes in `query`.
void ensure_input_objects(catalog::ContinuousQuery& query, const Plan& plan);
void note_inputs(catalog::ContinuousQuery& query, const Plan& plan);

// Before the column gets another type, which such an index may not support. The next build makes them again.
void drop_query_indexes(Oid table, const std::string& column);

// For a query that is not running when MySQL alters a table. A text column may have come to hold values that are too
// long for a B-tree, and no build would replace the index before such a value stops the source.
void give_up_indexes(Oid result);

// Drops from these tables what no query in the catalog uses.
void drop_unused_input_objects(const std::vector<Oid>& tables);

}  // namespace cdc::queries
