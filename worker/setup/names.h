// The names of targets, and of their views, histories and indexes. These share a schema's namespace, so two may need
// the same name. A source table that has exactly that name gets it, and a relation whose name the extension derived is
// renamed with a number, as in t_live_2. Relations that users made are never renamed, except for indexes on a created
// target.
#pragma once

#include <string_view>

#include "worker/catalog/mappings.h"
#include "worker/setup/relation.h"

namespace cdc::setup {

// For n = 1 the name with the suffix, and else with _<n> after that too. The name is cut to make room for both.
RelationName numbered(const RelationName& name, std::string_view suffix, int n);

// The first of those names that nothing has but `self`.
RelationName free_name(const RelationName& name, std::string_view suffix, Oid self = 0);

// The name for the target of a mapping that is named after its table; `natural` is the table's name, cut and folded.
// Renames whatever has to give way. If a relation has the resulting name, the caller must use or refuse it.
RelationName claim_target_name(const catalog::Mapping& mapping, const RelationName& natural, bool adopt);

// Renames the target, its live view and its history, as the mapping's owner. The target's new name must be free.
void move_target(const catalog::Mapping& mapping, const RelationName& to);

}  // namespace cdc::setup
