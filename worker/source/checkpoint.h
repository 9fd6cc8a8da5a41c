// A place between two transactions of a source's binlog, with enough beside it to tell whether a server continues it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/binlog/position.h"

namespace cdc::source {

// Identifies one event of a binlog file. If the server is restored from a backup and writes the file again, it has a
// different event at that offset.
struct EventFingerprint {
  std::uint64_t offset = 0;  // where it begins; 0 for no event
  std::uint32_t checksum = 0;
  bool operator==(const EventFingerprint&) const = default;
};

struct Checkpoint {
  binlog::Position position;
  std::string gtid_set;  // all transactions up to the position; empty where the server has no GTIDs
  std::string server;    // its UUID, or what stands for one
  // From the file's format description. They tell the file from a new one of the same name; 0 until it has been read.
  std::uint32_t file_created = 0;
  std::uint32_t file_server_id = 0;
  EventFingerprint last_commit;  // the event that ended the last transaction read from this file
  // How many RESET statements the server had run when the checkpoint was last known to be good.
  std::optional<std::uint64_t> resets{};
  bool operator==(const Checkpoint&) const = default;
};

}  // namespace cdc::source
