// One SELECT in a consistent snapshot, handed over a piece at a time. The server waits while a piece is not taken.
#include "worker/source/keyless_reader.h"

#include <algorithm>
#include <cassert>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "worker/source/fence.h"
#include "worker/source/select.h"
#include "worker/source/server.h"
#include "worker/source/tables.h"
#include "worker/source/thread.h"

namespace cdc::source {
namespace {

// Opens the snapshot. Other engines than InnoDB ignore it, and are read as of some moment after the low watermark.
KeylessReader::Bounds open_snapshot(Connection& connection, const Select& select, const Checkpoint& known,
                                    bool transactional) {
  // On a busy server the next try may fall between two commits, which makes the bounds exact.
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    const binlog::Position low_watermark = binlog_end(connection);
    const bool probed = !await_visible(connection, low_watermark, known);
    if (probed) probe(connection, select.columns(), select.from(), "TRUE");
    connection.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    connection.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
    if (transactional && connection.flavor() == schema::Flavor::kMariaDb) {
      const binlog::Position exact = snapshot_position(connection);
      return {exact, exact};
    }
    const binlog::Position high_watermark = binlog_end(connection);
    if (high_watermark == low_watermark || probed || !transactional || attempt == kAttempts)
      return {low_watermark, high_watermark};
    connection.query("ROLLBACK");
  }
}

}  // namespace

class KeylessReader::Reader {
 public:
  Reader(Options options, ChunkRequest request, Wake wake)
      : options_(std::move(options)), request_(std::move(request)), wake_(std::move(wake)) {
    thread_ = start_thread([this](const std::stop_token& stop) { run(stop); });
  }

  std::optional<Chunk> poll(std::chrono::milliseconds wait) {
    assert(!in_background_thread());
    std::unique_lock lock(mutex_);
    if (wait.count() > 0) changed_.wait_for(lock, wait, [&] { return piece_ || error_; });
    if (!piece_ && error_) std::rethrow_exception(error_);
    changed_.notify_all();
    return std::exchange(piece_, std::nullopt);
  }

  Bounds bounds() {
    const std::lock_guard lock(mutex_);
    return bounds_;
  }

 private:
  void run(const std::stop_token& stop) {
    try {
      read(stop);
    } catch (...) {
      {
        const std::lock_guard lock(mutex_);
        error_ = std::current_exception();
      }
      notify_consumer();
    }
  }

  void read(const std::stop_token& stop) {
    assert(in_background_thread());
    Connection connection(options_, Cancel(), stop);
    require_same_server(connection, request_);
    const Select select(connection, request_);
    Chunk piece = select.empty_chunk();
    piece.estimate = estimate_rows(connection, request_.table.name);

    const bool transactional = request_.table.engine == "innodb";
    Bounds bounds = open_snapshot(connection, select, request_.low_watermark, transactional);
    std::size_t bytes = 0;
    connection.for_each_row("SELECT " + select.columns() + " FROM " + select.from(), [&](RawRow fields) {
      bytes += select.append(piece, fields);
      if (bytes < request_.max_bytes && piece.size() < request_.max_rows) return;
      deliver(std::exchange(piece, select.empty_chunk()), bounds, stop);
      bytes = 0;
    });
    connection.query("ROLLBACK");
    if (!transactional) bounds.high_watermark = binlog_end(connection);
    piece.exhausted = true;
    deliver(std::move(piece), bounds, stop);
  }

  void deliver(Chunk piece, const Bounds& bounds, const std::stop_token& stop) {
    piece.high_watermark = bounds.high_watermark;
    {
      std::unique_lock lock(mutex_);
      if (!changed_.wait(lock, stop, [&] { return !piece_; }))
        throw Error(Error::Kind::kConnectionLost, "the read was stopped");
      piece_ = std::move(piece);
      bounds_ = bounds;
    }
    notify_consumer();
  }

  void notify_consumer() {
    changed_.notify_all();
    if (wake_) wake_();
  }

  const Options options_;
  const ChunkRequest request_;
  const Wake wake_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Chunk> piece_;
  Bounds bounds_;
  std::exception_ptr error_;
  std::jthread thread_;  // last, so that it is stopped and joined first
};

KeylessReader::KeylessReader(Options options, ChunkRequest request, Wake wake)
    : reader_(std::make_unique<Reader>(std::move(options), std::move(request), std::move(wake))) {}

KeylessReader::~KeylessReader() = default;

std::optional<Chunk> KeylessReader::poll() { return reader_->poll({}); }

Chunk KeylessReader::wait(const Cancel& cancel) {
  while (true) {
    if (cancel) cancel();
    if (std::optional<Chunk> piece = reader_->poll(std::chrono::milliseconds(50))) return std::move(*piece);
  }
}

KeylessReader::Bounds KeylessReader::bounds() const { return reader_->bounds(); }

}  // namespace cdc::source
