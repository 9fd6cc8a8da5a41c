// Changes the type of a target's column, and rebuilds what depends on the column.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"
#include "worker/values/types.h"

namespace cdc::setup {

// Raises if the target has rows in a foreign table, which ALTER TABLE here would not convert.
void refuse_retype_of_foreign_rows(Oid target, const std::string& column, values::PgType to);

// `value` is the expression for USING. Views and other dependents are rebuilt, and a route's other shards resync if
// they must. The caller calls ensure_indexes afterwards.
void change_column_type(const catalog::Mapping& mapping, const std::string& column, values::PgType from,
                        values::PgType to, const std::string& value);

}  // namespace cdc::setup
