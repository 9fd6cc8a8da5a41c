// Decides where a session's stream begins. That is the stored position if the server's binlog continues it. Any other
// starting point is written to the event log, and the tables that may have missed changes are resynced.
#pragma once

#include <optional>
#include <string>

#include "worker/pg/error.h"
#include "worker/replay/replay.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"

namespace cdc::replay {

// The server is not the one that the targets were filled from. Nothing may be written until a user accepts it.
struct WrongServer : pg::Error {
  using Error::Error;
};

// Asks the server, and needs no transaction. The kind is kBroken only where the user has accepted a new server.
source::Continuity find_starting_point(const catalog::Source& source, source::Connection& connection,
                                       const source::Checkpoint& stored);

// Stores the starting point and requests the resyncs that it calls for, in the caller's transaction.
void adopt_starting_point(const catalog::Source& source, const source::Checkpoint& stored,
                          const source::Continuity& start, Replay& replay);

}  // namespace cdc::replay
