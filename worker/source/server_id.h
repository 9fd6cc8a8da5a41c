// Chooses the server id under which a connection follows the binlog.
#pragma once

#include <cstdint>

#include "worker/source/connection.h"

namespace cdc::source {

// Returns `configured`, unless another PostgreSQL cluster is reading with that id: then a spare one, which is the same
// each time for this cluster. The claim lasts as long as the connection.
std::uint32_t claim_server_id(Connection& connection, std::uint32_t configured);

}  // namespace cdc::source
