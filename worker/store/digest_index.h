// A B-tree entry holds about 2,700 bytes, and a key in MySQL can be longer. An index for such a key has the SHA-256 of
// each text or bytea column in the column's place. It uses only PostgreSQL's own functions, so a dump of the target
// restores without this extension, and it is known by its expressions, not by its name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::store {

// The index expression for a column of this type, or empty if values of the type are never too long.
std::string digest_sql(const std::string& column, Oid type);

// The value of that expression, in the current memory context.
Datum digest_of(Datum value);

struct IndexColumn {
  std::int16_t attribute = 0;  // 0 for any other expression
  bool is_digest = false;
};
// The key columns of an open index.
std::vector<IndexColumn> index_columns(Relation index);

}  // namespace cdc::store
