// Where a new connection's stream begins: at the stored position if the server continues it, and never anywhere else
// without a word in the event log and the resyncs that make up for it.
#pragma once

#include <optional>
#include <string>

#include "worker/pg/error.h"
#include "worker/replay/replay.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"

namespace cdc::replay {

// The server is not the one that the targets were filled from. Nothing may be written until a user says so.
struct WrongServer : pg::Error {
  using Error::Error;
};

// Asks the server, and needs no transaction. The kind is kBroken only where the user has accepted a new server.
source::Continuity find_starting_point(const catalog::Source& source, source::Connection& connection,
                                       const source::Checkpoint& stored);

// Stores it, with all that follows from it.
void adopt_starting_point(const catalog::Source& source, const source::Checkpoint& stored,
                          const source::Continuity& start, Replay& replay);

}  // namespace cdc::replay
