// How each of the extension's background processes begins.
#pragma once

#include "worker/pg/types.h"

namespace cdc::process {

void handle_signals();

// Connects as the superuser, with settings that no configuration file or ALTER DATABASE can change.
// With no database, only the shared catalogs can be read.
void connect_session(Oid database);

}  // namespace cdc::process
