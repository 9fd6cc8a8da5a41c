// What the mappings of all sources say about one relation, rule or source.
#pragma once

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

bool is_history(Oid relation);
Oid route_target(RuleId route);  // 0 while it has no table

// Whether the source may have left start_from: an earlier transaction gave it a mapping or a rule.
bool has_started(SourceId source);

// Notes that the pass of sync that was just asked for will mark the rows that `ignore` kept.
void expect_marks(MappingId id);
bool marks_are_due(Oid target);  // such a pass has not ended
// The `soft` mappings that wait for such a pass in vain, since their table has been dropped.
std::vector<Mapping> dropped_with_marks_due(SourceId source);
void settle_marks(MappingId id);  // every row has been marked, with no pass

}  // namespace cdc::catalog
