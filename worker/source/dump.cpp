// Every file of a dump opens with an artificial Rotate event that names it, and then its format description. Heartbeats
// do not move the position: a dump by position leaves out nothing that ends a transaction.
#include "worker/source/dump.h"

#include <zlib.h>

#include <variant>

#include "worker/source/server.h"

namespace cdc::source {
namespace {

using binlog::EventType;

class Tracker {
 public:
  Tracker(binlog::Position from, bool has_implicit_keys)
      : next_(std::move(from)), has_implicit_keys_(has_implicit_keys) {}

  // Null for an event that is not passed on.
  const DumpedEvent* take(std::string_view raw) {
    const binlog::Header header = binlog::parse_header(raw);
    if (header.type == EventType::kFormatDescription) {
      open_file(raw);
    } else if (!event_.file) {
      if (header.type != EventType::kRotate) throw binlog::Error("an event came before any format description");
      return nullptr;
    } else {
      event_.bytes = binlog::strip_checksum(raw, event_.file->format);
      event_.begin = event_.end;
      if (header.type == EventType::kRotate) {
        next_ = std::get<binlog::Rotate>(binlog::parse_event(event_.bytes, event_.file->format)).next;
        if (header.end_offset == 0 || header.artificial()) return nullptr;
      }
      if (is_in_place(header)) event_.end = binlog::offset_after(event_.end, header);
    }
    event_.header = header;
    return &event_;
  }

  binlog::Position position() const { return event_.file ? binlog::Position{event_.file->name, event_.end} : next_; }

 private:
  static bool is_in_place(const binlog::Header& header) {
    if (header.type == EventType::kHeartbeat || header.type == EventType::kHeartbeatV2) return false;
    if (header.type == EventType::kStartEncryption) return header.end_offset != 0;
    return !header.artificial();
  }

  void open_file(std::string_view raw) {
    binlog::Format format = binlog::parse_format(raw);
    format.has_implicit_keys = has_implicit_keys_;
    event_.bytes = raw;
    if (event_.file && event_.file->name == next_.file) {
      throw binlog::Error("a format description came in the middle of a file");
    }
    event_.file = std::make_shared<DumpedFile>(DumpedFile{next_.file, format});
    event_.begin = next_.offset;
    event_.end = std::max<std::uint64_t>(next_.offset, kFirstEventOffset + raw.size());
  }

  binlog::Position next_;  // where the next format description leads
  bool has_implicit_keys_;
  DumpedEvent event_;
};

}  // namespace

EventFingerprint fingerprint(const DumpedEvent& event) {
  const auto* bytes = reinterpret_cast<const Bytef*>(event.bytes.data());
  return {event.end - event.header.size, static_cast<std::uint32_t>(crc32_z(0, bytes, event.bytes.size()))};
}

void dump_events(Connection& connection, Connection::Dump request,
                 const std::function<bool(const DumpedEvent&)>& on_event) {
  // The command has 32 bits for the offset, so a larger one is reached by reading the file from its start.
  const binlog::Position wanted = request.from;
  const bool far = wanted.offset > UINT32_MAX;
  if (far) request.from.offset = kFirstEventOffset;

  // Only Alibaba's servers have the variable. Its value does not matter: a table keeps its hidden key once it is off.
  Tracker tracker(request.from, global_variable(connection, "implicit_primary_key").has_value());
  try {
    connection.dump(request, [&](std::string_view raw) {
      const DumpedEvent* event = tracker.take(raw);
      if (event == nullptr) return true;
      if (!far || event->file->name != wanted.file || event->begin >= wanted.offset) return on_event(*event);
      if (event->header.type != EventType::kFormatDescription) return true;
      DumpedEvent description = *event;
      description.begin = description.end = wanted.offset;
      return on_event(description);
    });
  } catch (const binlog::Error& error) {
    throw Error(Error::Kind::kConnectionLost,
                "could not read the binlog after " + binlog::to_string(tracker.position()) + ": " + error.what());
  }
}

}  // namespace cdc::source
