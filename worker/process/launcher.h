// Starting the extension's background processes.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::process {

void register_launcher();  // while the library is preloaded

// Sees to it that a source of this database has a worker once the transaction has ended, or raises with the setting
// that stands in the way.
void require_worker(catalog::SourceId id);

}  // namespace cdc::process
