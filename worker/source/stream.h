// A source's binlog as a queue of checked events, filled by a thread that never calls PostgreSQL.
//
// The queue is bounded by bytes. While it is full the thread does not read, and the server waits for as long as it
// takes. Checksums are verified and cut off, and whatever was compressed arrives expanded.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "worker/binlog/event.h"
#include "worker/binlog/position.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"
#include "worker/source/error.h"

namespace cdc::source {

struct StreamEvent {
  std::string_view bytes;  // header and body
  const binlog::Format* format = nullptr;
  // Where the binlog goes on after this event. It never moves back, and enters a new file with that file's format
  // description. Of the events of a compressed transaction, only the last moves it.
  binlog::Position end;
  // For a Checkpoint at `end`.
  std::uint32_t file_created = 0;
  std::uint32_t file_server_id = 0;
  EventFingerprint fingerprint;  // only of an event that may end a transaction
};

struct StreamSettings {
  std::uint32_t server_id = 0;                // used only when following
  std::chrono::milliseconds heartbeat{1000};  // after five missed ones the connection counts as lost
  bool follow = true;                         // otherwise the stream ends where the binlog does
  bool annotate = false;                      // have MariaDB send the statement behind row events
  int overdue_events = 0;                     // how many earlier streams ended in OverdueEvent
};

// Bytes arrive, but no event is completed. If a packet's length was damaged, heartbeats would fill it for days. The
// event may also just be large and the network slow, so each of these doubles the time that the next stream allows.
struct OverdueEvent : Error {
  using Error::Error;
};

// Tells the main thread that there is something to take. It is called from the reader thread, so it must not call
// PostgreSQL; a write to an eventfd is safe. It is never called after the destructor has returned.
using Wake = std::function<void()>;

class Stream {
 public:
  // Returns at once; failing to connect is an error of next(), as is a server or file other than `from` names.
  // MySQL transactions in from.gtid_set are left out, since a promoted replica may hold them in another order.
  // `wake` may be empty. It is called when an event or an error arrives after next() has given null.
  Stream(Options options, Checkpoint from, StreamSettings settings, Wake wake);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // The next event, valid until the next call, or null if none has arrived. Rotations, format descriptions and
  // heartbeats are among them. Throws the reader's error once all events before it are taken.
  const StreamEvent* next();
  // The same, but waits: null only at the end of a stream that does not follow.
  const StreamEvent* wait(const Cancel& cancel);
  // Throws at once if the connection is lost, for a caller that is waiting for another connection to the same server.
  void require_connection();

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace cdc::source
