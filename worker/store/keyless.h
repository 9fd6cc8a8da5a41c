// The index by which equal rows are found in a target with no key. It is on a hash of the mapped columns, made with
// PostgreSQL's own functions, so a dump of the target restores without this extension.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::store {

// The statements, to be run as the target's owner, that give it such an index on these columns and drop those that
// name other columns. Empty where all is in place.
std::vector<std::string> keyless_index_sql(Oid target, const std::vector<std::string>& columns);

// The statements that drop every such index: before a column is retyped, since the hash may not fit the new type, and
// when the table gains a key.
std::vector<std::string> drop_keyless_index_sql(Oid target);

// Whether the open index is such an index, on none but these attributes of its table.
bool is_keyless_index(Relation index, std::span<const std::int16_t> attributes);

}  // namespace cdc::store
