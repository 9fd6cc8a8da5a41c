// CREATE INDEX as PostgreSQL's parser sees it. Call these as the table's owner, with the table locked.
#pragma once

#include <string>

#include "worker/pg/types.h"

struct IndexStmt;

namespace cdc::upkeep {

// A definition is what follows the table's name, as in catalog::Job. With no name, PostgreSQL chooses one.
std::string create_index_sql(Oid table, const std::string& name, const std::string& definition, bool is_unique = false);

// With its expressions analyzed, in the current memory context.
IndexStmt* parse_index(Oid table, const std::string& sql);

// Whether the index has the statement's method, columns, expressions, directions, operator classes and predicate. Its
// name and uniqueness do not count, and a column that has been renamed is still the same.
bool is_built_as(Oid index, const IndexStmt& statement);

}  // namespace cdc::upkeep
