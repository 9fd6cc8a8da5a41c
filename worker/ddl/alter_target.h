// Applies a change of a source table's definition to one mapping and its target: columns, key, indexes and live view.
// Asks for a resync where the statement changed rows in a way that cannot be reproduced.
#pragma once

#include <functional>
#include <string>

#include "worker/ddl/definition_change.h"
#include "worker/ddl/follow.h"

namespace cdc::ddl {

// If the mapping cannot work with the new definition, as when its query no longer compiles, it fails. If PostgreSQL
// refuses a step, as when a user's view is in the way, nothing is changed and apply::TargetError is thrown.
void alter_target(const Context& context, catalog::Mapping mapping, const DefinitionChange& change);

// For a definition that was read from the source, and not derived from a statement. Renames cannot be told then, so
// columns are matched by name, and the mapping resyncs.
void alter_target_by_name(const Context& context, const catalog::Mapping& mapping, const schema::Table& before,
                          const schema::Table& after, const std::string& reason);

// Runs `body` in a subtransaction. An error that is not transient fails the mapping, and the result is false.
bool or_fail(const catalog::Mapping& mapping, const std::function<void()>& body);

}  // namespace cdc::ddl
