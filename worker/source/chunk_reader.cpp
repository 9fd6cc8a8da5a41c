// The main thread and the reader thread share one request and one result, under a mutex.
#include "worker/source/chunk_reader.h"

#include <cassert>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "worker/source/thread.h"

namespace cdc::source {
namespace {

// An idle connection is closed after this time, before a firewall drops it silently.
constexpr auto kIdleTime = std::chrono::seconds(20);

}  // namespace

class ChunkReader::Reader {
 public:
  Reader(Options options, Wake wake) : options_(std::move(options)), wake_(std::move(wake)) {
    thread_ = start_thread([this](const std::stop_token& stop) { run(stop); });
  }

  void start(ChunkRequest request) {
    assert(!in_background_thread());
    const std::lock_guard lock(mutex_);
    request_ = std::move(request);
    chunk_.reset();
    error_ = nullptr;
    changed_.notify_all();
  }

  std::optional<Chunk> poll() {
    assert(!in_background_thread());
    const std::lock_guard lock(mutex_);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return std::exchange(chunk_, std::nullopt);
  }

 private:
  void run(const std::stop_token& stop) {
    assert(in_background_thread());
    std::optional<Connection> connection;
    while (!stop.stop_requested()) {
      const std::optional<ChunkRequest> request = take_request(stop);
      if (!request) {
        connection.reset();
        continue;
      }
      std::optional<Chunk> chunk;
      std::exception_ptr error;
      try {
        if (!connection || !connection->is_open()) connection.emplace(options_, Cancel(), stop);
        chunk = read_chunk(*connection, *request);
      } catch (const Error& failure) {
        if (failure.kind() == Error::Kind::kConnectionLost) connection.reset();
        error = std::current_exception();
      } catch (...) {
        error = std::current_exception();
      }
      deliver(std::move(chunk), error);
    }
  }

  std::optional<ChunkRequest> take_request(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, kIdleTime, [&] { return request_.has_value(); });
    return std::exchange(request_, std::nullopt);
  }

  void deliver(std::optional<Chunk> chunk, const std::exception_ptr& error) {
    {
      const std::lock_guard lock(mutex_);
      if (request_) return;  // a newer request has made this result obsolete
      chunk_ = std::move(chunk);
      error_ = error;
    }
    if (wake_) wake_();
  }

  const Options options_;
  const Wake wake_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<ChunkRequest> request_;
  std::optional<Chunk> chunk_;
  std::exception_ptr error_;
  std::jthread thread_;  // last, so that it is stopped and joined first
};

ChunkReader::ChunkReader(Options options, Wake wake)
    : reader_(std::make_unique<Reader>(std::move(options), std::move(wake))) {}

ChunkReader::~ChunkReader() = default;

void ChunkReader::start(ChunkRequest request) { reader_->start(std::move(request)); }

std::optional<Chunk> ChunkReader::poll() { return reader_->poll(); }

}  // namespace cdc::source
