// Decides, on each connect, whether the server's binlog continues the stored checkpoint, or has been purged, reset or
// replaced by another server's.
#pragma once

#include <string>

#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

struct Continuity {
  enum class Kind {
    kContinues,  // nothing is missing, and positions compare with the stored one
    kPurged,     // the same server, but changes are lost: all tables must resync
    kFailover,   // nothing is missing, but it is another server: no stored position compares with its own
    kBroken,     // reset, restored or unrelated: nothing may be written
  };
  Kind kind = Kind::kBroken;
  Checkpoint checkpoint;  // where to stream from; the binlog's end for kPurged, and empty for kBroken
  std::string reason;     // a lower-case clause, for all but kContinues
};
Continuity continuity(Connection& connection, const Checkpoint& stored);

}  // namespace cdc::source
