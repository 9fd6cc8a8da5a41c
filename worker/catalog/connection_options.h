// The options with which a source connects to MySQL.
#pragma once

#include "worker/catalog/sources.h"
#include "worker/source/connection.h"

namespace cdc::catalog {

// From the foreign server and the owner's user mapping. Refuses what the owner may not use.
source::Options connection_options(const Source& source);

// Notes whether a connection that was made with those options is encrypted. Once one was, connection_options insists on
// TLS, until a connection is made under ssl_mode=disabled. The caller holds the source's lock.
void remember_tls(SourceId source, const source::Connection& connection);

}  // namespace cdc::catalog
