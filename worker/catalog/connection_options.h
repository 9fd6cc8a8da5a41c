// The options with which a source, or a foreign table, connects to MySQL.
#pragma once

#include "worker/catalog/sources.h"
#include "worker/source/connection.h"

namespace cdc::catalog {

// Raises unless the database's encoding can hold what MySQL sends.
void require_utf8();

// From the foreign server and the owner's user mapping. Refuses what the owner may not use.
source::Options connection_options(const Source& source);

// For a role that reads a foreign table: from the server and that role's user mapping, under the same limits.
source::Options reader_options(Oid server, Oid role);

// Notes whether a connection that was made with those options is encrypted. Once one was, connection_options insists on
// TLS, until a connection is made under ssl_mode=disabled. The caller holds the source's lock.
void remember_tls(SourceId source, const source::Connection& connection);

}  // namespace cdc::catalog
