// Rows that a target loses outside the stream: by a user's own DELETE or TRUNCATE, or because it was made unlogged.
#pragma once

#include <string>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// For a target that is resynced because it may be wrong. If cascades have looked for rows in it, they may have missed
// the children of the rows that it lacked, so the tables below it resync too.
void resync_descendants(const catalog::Mapping& mapping);

// Resyncs the source's unlogged targets and shadow key tables, if unlogged tables have been emptied since the last
// call. A crash does that, and a standby or a physical backup never has their rows. The caller holds the source's lock.
void resync_unlogged(catalog::SourceId source);

// Before ALTER TABLE ... SET LOGGED or SET UNLOGGED on any table, by its owner. Raises for an unlogged history table,
// which nothing could fill again.
void before_persistence_change(Oid relation, bool becomes_logged);

}  // namespace cdc::setup
