// Small questions across mappings: what a relation is used for, and which rows still await their marks.
#pragma once

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

bool is_history(Oid relation);
Oid route_target(RuleId route);  // 0 while it has no table

// Whether the source's position may have moved past start_from: an earlier transaction gave it a mapping or a rule.
bool has_started(SourceId source);

// After a switch from `ignore` to `soft`: records that the scan which was just requested must mark the rows that the
// source no longer has.
void expect_marks(MappingId id);
bool marks_are_due(Oid target);  // such a scan has not finished
// The `soft` mappings whose scan will never run, since their table has been dropped. The worker marks all their rows.
std::vector<Mapping> dropped_with_marks_due(SourceId source);
void settle_marks(MappingId id);  // it has done so

}  // namespace cdc::catalog
