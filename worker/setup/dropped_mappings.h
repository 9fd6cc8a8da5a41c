// A mapping that had failed when its source table was dropped. No resync can catch up on the changes that it missed, so
// its failure calls for action only while the extension still has work to do on the target: marking the rows of a
// `soft` one as deleted.
#pragma once

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// For a mapping whose table is gone. Clears its failure, if it has one, unless rows may be left to mark.
void clear_failure_if_nothing_is_owed(const catalog::Mapping& mapping);

// For resync() on such a mapping: clears the failure, and has the worker mark those rows.
void retry_dropped(const catalog::Mapping& mapping);

}  // namespace cdc::setup
