#include "worker/source/chunk_reader.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "worker/source/thread.h"

namespace cdc::source {
namespace {

// After this the connection is closed, before a firewall forgets it.
constexpr auto kIdleTime = std::chrono::seconds(20);

}  // namespace

class ChunkReader::Worker {
 public:
  Worker(Options options, Wake wake) : options_(std::move(options)), wake_(std::move(wake)) {
    thread_ = start_thread([this](const std::stop_token& stop) { run(stop); });
  }

  void start(ChunkRequest request) {
    const std::lock_guard lock(mutex_);
    request_ = std::move(request);
    chunk_.reset();
    error_ = nullptr;
    changed_.notify_all();
  }

  std::optional<Chunk> poll() {
    const std::lock_guard lock(mutex_);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return std::exchange(chunk_, std::nullopt);
  }

 private:
  void run(const std::stop_token& stop) {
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
      if (request_) return;  // overtaken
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
    : worker_(std::make_unique<Worker>(std::move(options), std::move(wake))) {}

ChunkReader::~ChunkReader() = default;

void ChunkReader::start(ChunkRequest request) { worker_->start(std::move(request)); }

std::optional<Chunk> ChunkReader::poll() { return worker_->poll(); }

}  // namespace cdc::source
