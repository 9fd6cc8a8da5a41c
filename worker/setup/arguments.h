// Finds what the arguments of an SQL function name, or raises an error that says what would have been valid.
#pragma once

#include <string>

#include "worker/catalog/rules.h"
#include "worker/setup/change.h"
#include "worker/setup/relation.h"

namespace cdc::setup {

// The target's mappings, as they stand once all their sources are locked for configuration.
TargetMappings lock_target(Oid relation);

// Resolves a table's name as SQL does, so call it under the user's own search_path. The table need not exist.
RelationName resolve_target_name(const std::string& text);

catalog::Rule require_rule(const catalog::Source& source, catalog::MappingKind kind, const std::string& subject);

}  // namespace cdc::setup
