// Some changes of a column alter only the rows with one particular value: NOT NULL replaces NULLs, AUTO_INCREMENT
// replaces zeros, and a zero date is NULL in a nullable column but -infinity in any other. Mostly there is no such row.
// The target is at the statement's position, so it can tell, and spare the table a resync.
#pragma once

#include <string>

#include "worker/ddl/altered_target.h"
#include "worker/ddl/definition_change.h"
#include "worker/ddl/follow.h"

namespace cdc::ddl {

// By a search in the query's text, so it may be true for a column that is not read.
bool query_may_read(const std::string& query, const schema::Column& column);

// Why the mapping must resync; empty if it need not. The target has its new columns already.
std::string replaced_values(const Context& context, const AlteredTarget& target, const DefinitionChange& change);

}  // namespace cdc::ddl
