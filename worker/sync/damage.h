// When the resync of a cycle of foreign keys may end. A table that refers to itself is such a cycle.
//
// A cascade finds its rows in the very targets that are being mended. So an error in a row that a pass has yet to read
// can spoil a row that it has read, and vanish in the same cascade: a pass that finds nothing to mend proves nothing.
// But each kind of error can only cause milder ones:
//
//   wrong foreign key  The row's children are deleted by mistake and go missing, or are overlooked and left over.
//   missing row        Its children are overlooked and left over.
//   leftover           No correct row refers to it, so it harms none.
//
// So each lookup has the worst kind that it may hold. A cascade through it gives at most the next milder kind to the
// lookups on its cycle, and a pass clears what a lookup had when the pass began. The worst kind on the cycle falls with
// each round of passes, and three rounds leave it right however busy the source is. A round that meets no cascade ends
// it sooner. The rows that other tables may have lost by mistake are known by key, and reading just those again spares
// these tables a round.
//
// The argument takes two things for granted: that the source has no orphans, and that no cascade on the cycle changes
// a column that is referred to in turn. For the rest there is a safety net, which sync/scan.cpp applies.
#pragma once

#include "worker/sync/context.h"

namespace cdc::sync {

Damage damage_of(const ActiveMapping& active);

// Queues a refetch of a row that may have whatever damage its target has.
void refetch_unverified(Context& context, ActiveMapping& active, const values::Row& row);

// For the event log: why a target resyncs after a cascade that relied on that table's lookup.
std::string cascade_reason(const dispatch::Table& syncing);

// Whether a cascade on the table's cycle can change a column that is referred to. Overlooking such a change leaves a
// wrong foreign key, so there a mild error can cause a worse one.
bool cycle_changes_keys(const dispatch::Table& table);

// Whether a pass that has read nothing yet should wait, since cascades through a lookup on its cycle that has worse
// errors would spoil it again. The lookups with the worst errors never wait.
bool waits_for_cycle(const ActiveMapping& active);
// Before a chunk of a pass is read. One that has waited can still mend in this round what it has suffered meanwhile.
void absorb_damage(Context& context, ActiveMapping& active);

// For a cascade that looks for rows in the table's lookup. Has the lookups on its cycle passed over as often as needed.
// If it has wrong keys, the caller must have the rows that the cascade then changes in other lookups read again.
void spread_damage(Context& context, const dispatch::Table& table);
// Gives that kind of error to each lookup on the table's cycle, if it is on one.
void damage_cycle(Context& context, const dispatch::Table& table, Damage damage);

}  // namespace cdc::sync
