// Double buffering: the reader appends to one block while the consumer, on the main thread, works through the other,
// and swaps the two when it runs out. So the consumer locks once for each block, the mutex is hardly ever contended,
// and no event waits for its block to fill.
#include "worker/source/stream.h"

#include <atomic>
#include <cassert>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "worker/binlog/compression.h"
#include "worker/source/dump.h"
#include "worker/source/server_id.h"
#include "worker/source/thread.h"

namespace cdc::source {
namespace {

using binlog::EventType;

constexpr std::size_t kBlockBytes = std::size_t{4} << 20;
// Inside a transaction the consumer is woken only for this much, since it could not commit anyway.
constexpr std::size_t kWakeBytes = std::size_t{64} << 10;
constexpr int kMissedHeartbeats = 5;
constexpr std::int64_t kHeartbeatsForOneEvent = 15;

struct Block {
  struct Entry {
    std::size_t size;
    std::uint64_t end;
    const DumpedFile* file;
    EventFingerprint fingerprint;
  };
  std::string bytes;
  std::vector<Entry> entries;
  std::vector<std::shared_ptr<const DumpedFile>> files;

  std::size_t memory_size() const { return bytes.size() + entries.size() * sizeof(Entry); }
  void clear() {
    if (bytes.capacity() > 2 * kBlockBytes) std::string().swap(bytes);
    bytes.clear();
    entries.clear();
    files.clear();
  }
};

bool is_gtid(EventType type) {
  return type == EventType::kGtid || type == EventType::kTaggedGtid || type == EventType::kAnonymousGtid;
}

bool is_outside_transactions(EventType type) {
  return type == EventType::kRotate || type == EventType::kFormatDescription || type == EventType::kHeartbeat ||
         type == EventType::kHeartbeatV2 || type == EventType::kPreviousGtids || type == EventType::kStop;
}

bool may_end_transaction(std::string_view bytes) {
  switch (binlog::parse_header(bytes).type) {
    case EventType::kGtid:
    case EventType::kTaggedGtid:
    case EventType::kAnonymousGtid:
    case EventType::kMariaGtid:
    case EventType::kRowsQuery:
    case EventType::kAnnotateRows:
    case EventType::kTableMap:
    case EventType::kWriteRowsV1:
    case EventType::kUpdateRowsV1:
    case EventType::kDeleteRowsV1:
    case EventType::kWriteRows:
    case EventType::kUpdateRows:
    case EventType::kDeleteRows:
    case EventType::kPartialUpdateRows:
      return false;
    case EventType::kQuery:
      return !bytes.ends_with(std::string_view("\0BEGIN", 6));
    default:
      return true;
  }
}

}  // namespace

class Stream::Reader {
 public:
  Reader(Options options, Checkpoint from, StreamSettings settings, Wake wake)
      : options_(std::move(options)), from_(std::move(from)), settings_(settings), wake_(std::move(wake)) {
    thread_ = start_thread([this](const std::stop_token& stop) { run(stop); });
  }

  const StreamEvent* next() {
    if (index_ == taken_.entries.size() && !take_block()) return nullptr;
    const Block::Entry& entry = taken_.entries[index_++];
    event_.bytes = {taken_.bytes.data() + offset_, entry.size};
    offset_ += entry.size;
    event_.end.offset = entry.end;
    event_.fingerprint = entry.fingerprint;
    if (entry.file != file_.get()) enter(entry.file);
    return &event_;
  }

  const StreamEvent* wait(const Cancel& cancel) {
    while (true) {
      if (index_ == taken_.entries.size() && cancel) cancel();
      if (const StreamEvent* event = next()) return event;
      std::unique_lock lock(mutex_);
      if (ended_ && filling_.entries.empty() && !error_) return nullptr;
      changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return !consumer_waiting_ || ended_; });
    }
  }

  void require_connection() {
    const std::lock_guard lock(mutex_);
    if (!error_) return;
    try {
      std::rethrow_exception(error_);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kConnectionLost) throw;
    } catch (const binlog::Error&) {
      // next() throws a decoding error, once the valid events before it have been taken.
    }
  }

 private:
  bool take_block() {
    assert(!in_background_thread());
    assert(index_ == taken_.entries.size());
    taken_.clear();
    index_ = offset_ = 0;
    const std::lock_guard lock(mutex_);
    consumer_waiting_ = filling_.entries.empty();
    if (consumer_waiting_) {
      if (error_) std::rethrow_exception(error_);
      if (settings_.follow) require_progress();
      return false;
    }
    std::swap(taken_, filling_);
    changed_.notify_all();
    return true;
  }

  void require_progress() {
    const auto now = std::chrono::steady_clock::now();
    const bool progressed = progressed_.exchange(false, std::memory_order_relaxed);
    if (progressed) progressed_at_ = now;
    const auto allowed = settings_.heartbeat * (kHeartbeatsForOneEvent << settings_.overdue_events);
    if (progressed_at_ && now - *progressed_at_ > allowed) {
      throw OverdueEvent(
          Error::Kind::kConnectionLost,
          "no complete event came from MySQL at " + address(options_) + " in " + std::to_string(allowed.count()) +
              " ms",
          "The link damaged a packet, or is slow for a large event. The next attempt waits twice as long.");
    }
  }

  void enter(const DumpedFile* file) {
    for (const auto& known : taken_.files) {
      if (known.get() == file) file_ = known;
    }
    event_.format = &file->format;
    event_.end.file = file->name;
    event_.file_created = file->format.created;
    event_.file_server_id = file->format.server_id;
  }

  // The rest runs in the background: run() and read() in the reader thread, and the others as callbacks in its
  // connection's thread while the reader thread waits.

  void run(const std::stop_token& stop) {
    std::exception_ptr error;
    try {
      read(stop);
    } catch (...) {
      error = std::current_exception();
    }
    {
      const std::lock_guard lock(mutex_);
      error_ = error;
      ended_ = true;
    }
    changed_.notify_all();
    if (wake_) wake_();
  }

  void read(const std::stop_token& stop) {
    stop_ = stop;
    applied_ = binlog::GtidSet::parse(from_.gtid_set);
    Connection connection(options_, {}, stop,
                          std::chrono::ceil<std::chrono::seconds>(settings_.heartbeat * kMissedHeartbeats));
    if (!from_.server.empty() && connection.identity() != from_.server) {
      throw Error(Error::Kind::kConnectionLost, "the server at " + address(options_) + " changed while connecting");
    }
    // The server ends the dump of any other replica with the same id, unless that is 0.
    const std::uint32_t server_id = settings_.follow ? claim_server_id(connection, settings_.server_id) : 0;
    const Connection::Dump request{from_.position, server_id, settings_.follow, settings_.annotate,
                                   settings_.heartbeat};
    dump_events(connection, request, [this](const DumpedEvent& event) {
      progressed_.store(true, std::memory_order_relaxed);
      check_file(event);
      if (!is_applied(event)) expand(event);
      return !stop_.stop_requested();
    });
  }

  void check_file(const DumpedEvent& event) const {
    if (event.header.type != EventType::kFormatDescription || event.file->name != from_.position.file) return;
    const binlog::Format& format = event.file->format;
    if (from_.file_created != 0 && (format.created != from_.file_created || format.server_id != from_.file_server_id)) {
      throw Error(Error::Kind::kConnectionLost, "binlog file " + event.file->name + " was replaced while connecting");
    }
  }

  bool is_applied(const DumpedEvent& event) {
    if (is_gtid(event.header.type) && !applied_.empty()) {
      const auto gtid = std::get<binlog::Gtid>(binlog::parse_event(event.bytes, event.file->format));
      skipping_ = gtid.id.kind == binlog::GtidId::Kind::kMySql && applied_.contains(gtid.id);
    }
    return skipping_ && !is_outside_transactions(event.header.type);
  }

  void expand(const DumpedEvent& event) {
    const EventType type = event.header.type;
    const EventFingerprint event_fingerprint =
        may_end_transaction(event.bytes) ? fingerprint(event) : EventFingerprint{};
    if (type >= EventType::kCompressedQuery && type <= EventType::kCompressedDeleteRows) {
      push(binlog::expand_event(event.bytes), event.file, event.end, event_fingerprint);
    } else if (type == EventType::kTransactionPayload) {
      if (!payload_) payload_.emplace();
      payload_->open(std::get<binlog::Payload>(binlog::parse_event(event.bytes, event.file->format)));
      // Only the last inner event moves the position, so each is pushed once the next has been read.
      std::string previous;
      while (const std::optional<std::string_view> inner = payload_->next()) {
        if (stop_.stop_requested()) return;
        if (!previous.empty()) push(previous, event.file, event.begin, {});
        previous = *inner;
      }
      if (!previous.empty()) push(previous, event.file, event.end, event_fingerprint);
    } else {
      push(event.bytes, event.file, event.end, event_fingerprint);
    }
  }

  void push(std::string_view bytes, const std::shared_ptr<const DumpedFile>& file, std::uint64_t end,
            EventFingerprint event_fingerprint) {
    assert(in_background_thread());
    std::unique_lock lock(mutex_);
    const auto has_room = [&] {
      return filling_.entries.empty() || filling_.memory_size() + bytes.size() <= kBlockBytes;
    };
    if (!has_room()) {
      wake_consumer(lock);
      lock.lock();
      if (!changed_.wait(lock, stop_, has_room)) return;
    }
    if (filling_.files.empty() || filling_.files.back() != file) filling_.files.push_back(file);
    // All at once, or the allocator would keep each outgrown buffer. Pages that are never written cost nothing.
    if (filling_.bytes.empty()) filling_.bytes.reserve(kBlockBytes);
    filling_.bytes.append(bytes);
    filling_.entries.push_back({bytes.size(), end, file.get(), event_fingerprint});
    if (consumer_waiting_ && (filling_.bytes.size() >= kWakeBytes || may_end_transaction(bytes))) wake_consumer(lock);
  }

  // Releases the lock first, so that the consumer does not wake up only to block on it.
  void wake_consumer(std::unique_lock<std::mutex>& lock) {
    assert(lock.owns_lock());
    const bool was_waiting = std::exchange(consumer_waiting_, false);
    lock.unlock();
    if (!was_waiting) return;
    changed_.notify_all();
    if (wake_) wake_();
  }

  const Options options_;
  const Checkpoint from_;
  const StreamSettings settings_;
  const Wake wake_;

  // Used only by the main thread.
  Block taken_;
  std::size_t index_ = 0;
  std::size_t offset_ = 0;
  std::shared_ptr<const DumpedFile> file_;
  StreamEvent event_;
  std::optional<std::chrono::steady_clock::time_point> progressed_at_;  // none while connecting

  // Used only in the background.
  std::stop_token stop_;
  binlog::GtidSet applied_;
  bool skipping_ = false;
  std::optional<binlog::PayloadReader> payload_;

  std::atomic<bool> progressed_ = false;  // an event has arrived, even one that is left out

  std::mutex mutex_;  // guards the members from here to error_
  std::condition_variable_any changed_;
  Block filling_;
  bool consumer_waiting_ = true;  // the consumer found nothing, and has not been woken since
  bool ended_ = false;
  std::exception_ptr error_;

  std::jthread thread_;  // last, so that it is stopped and joined first
};

Stream::Stream(Options options, Checkpoint from, StreamSettings settings, Wake wake)
    : reader_(std::make_unique<Reader>(std::move(options), std::move(from), settings, std::move(wake))) {}

Stream::~Stream() = default;

const StreamEvent* Stream::next() { return reader_->next(); }

void Stream::require_connection() { reader_->require_connection(); }

const StreamEvent* Stream::wait(const Cancel& cancel) { return reader_->wait(cancel); }

}  // namespace cdc::source
