// Changes the type of a target's column, and rebuilds what depends on the column.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"
#include "worker/values/types.h"

namespace cdc::setup {

// `value` is the expression for USING. Views and other dependents are rebuilt, and a route's other shards resync if
// they must. The caller calls ensure_indexes afterwards.
void change_column_type(const catalog::Mapping& mapping, const std::string& column, values::PgType from,
                        values::PgType to, const std::string& value);

}  // namespace cdc::setup
