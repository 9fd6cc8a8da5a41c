// Starting the extension's background processes.
#pragma once

#include "worker/catalog/sources.h"

namespace cdc::process {

void register_launcher();  // while the library is preloaded

// Ensures that a source of this database has a worker once the transaction has ended. If there is no room for one, the
// error names the setting to raise.
void require_worker(catalog::SourceId id);

}  // namespace cdc::process
