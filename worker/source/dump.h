// Reads a binlog from a position on, checks each event, and keeps track of where it stands.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "worker/binlog/event.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

inline constexpr std::uint64_t kFirstEventOffset = 4;

struct DumpedFile {
  std::string name;
  binlog::Format format;
};

struct DumpedEvent {
  std::string_view bytes;  // without the checksum
  binlog::Header header;
  // The file changes with its format description, not with the rotation before, so that it is always known in full.
  std::shared_ptr<const DumpedFile> file;
  // Both are the same for an artificial event, and for one that is sent again at the start of a dump.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

EventFingerprint fingerprint(const DumpedEvent& event);

// As Connection::dump. The first event is a format description. Damage is an Error of kind kConnectionLost, since the
// next attempt may get the bytes whole.
void dump_events(Connection& connection, Connection::Dump request,
                 const std::function<bool(const DumpedEvent&)>& on_event);

}  // namespace cdc::source
