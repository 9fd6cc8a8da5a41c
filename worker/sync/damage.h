// Decides how often the tables on a cycle of foreign keys must be scanned. A table that refers to itself is such a
// cycle. worker/cascade/README.md has an example.
//
// A cascade finds its rows in lookups (Table::lookup), which on a cycle are the very targets that are being repaired.
// So an error in a row that the scan has yet to read can damage a row that it has already read, and vanish in the same
// cascade: a scan that finds nothing to repair proves nothing. But each kind of error can only cause milder ones:
//
//   kWrongKeys    The row has a wrong foreign key. Its descendants are deleted by mistake and go missing, or are
//                 overlooked and left over.
//   kMissingRows  The target lacks the row. Its descendants are overlooked and left over.
//   kLeftovers    The source no longer has the row. No correct row refers to it, so it harms none.
//
// So each lookup records the worst kind that it may have. A cascade through it gives at most the next milder kind to
// the lookups on its cycle, and a round of a scan clears what the lookup had when that round began. The worst kind on
// the cycle therefore falls with each round, and three rounds leave it right however busy the source is. A round that
// meets no cascade ends it sooner. The rows that other lookups may have lost by mistake are known by key, and
// refetching just those spares these lookups a round.
//
// The argument assumes that the source has no orphans, and that no cascade on the cycle changes a column that is
// referenced in turn. end_scan() covers both cases: it repeats any round that both met a cascade and repaired rows.
#pragma once

#include <string>

#include "worker/sync/context.h"

namespace cdc::sync {

// The worst that the mapping's target may have now, by its scans and its refetches.
Damage damage_of(const ActiveMapping& active);

// Queues a refetch of a row that may have whatever damage its target has.
void refetch_unverified(Context& context, ActiveMapping& active, const values::Row& row);

// For the event log: why a target resyncs after a cascade that relied on that table's lookup.
std::string cascade_reason(const dispatch::Table& syncing);

// Whether a cascade on the table's cycle can change a referenced column. Overlooking such a change leaves a wrong
// foreign key, so there a mild error can cause a worse one.
bool cycle_changes_keys(const dispatch::Table& table);

// Whether a round that has read nothing yet should wait, because another lookup on its cycle has worse damage and
// cascades through that one would undo the work. The lookups with the worst damage never wait, so this cannot deadlock.
bool waits_for_cycle(const ActiveMapping& active);
// Call it before reading a chunk of a scan. A round that has read nothing yet can also repair the damage that it has
// suffered since it began, so this restarts it to save a further round.
void absorb_damage(Context& context, ActiveMapping& active);

// Call it when a cascade looks for rows in the table's lookup. Records the damage that this may do to the lookups on
// the table's cycle. If the lookup has kWrongKeys, the caller must also refetch the rows that the cascade goes on to
// change in other lookups.
void spread_damage(Context& context, const dispatch::Table& table);
// Gives that damage to each lookup on the table's cycle, if it is on one, and begins a scan of those that have none.
void damage_cycle(Context& context, const dispatch::Table& table, Damage damage);

}  // namespace cdc::sync
