// Takes one mapping and its target through a change of the source table.
#pragma once

#include <functional>
#include <string>

#include "worker/ddl/definition_change.h"
#include "worker/ddl/follow.h"

namespace cdc::ddl {

// A definition that the mapping cannot take, such as a column with a mark's name, fails the mapping. Whatever
// PostgreSQL refuses, as where a user's view is in the way, is thrown as apply::TargetError with nothing done.
void alter_target(const Context& context, catalog::Mapping mapping, const DefinitionChange& change);

// For a definition that was read, not derived: columns are matched by name, and the mapping resyncs.
void alter_target_by_name(const Context& context, const catalog::Mapping& mapping, const schema::Table& before,
                          const schema::Table& after, const std::string& reason);

// Runs `body` in a subtransaction. An error that waiting cannot mend fails the mapping, and the result is false.
bool or_fail(const catalog::Mapping& mapping, const std::function<void()>& body);

}  // namespace cdc::ddl
