// A cancelled job is ended by shutting its socket down, and the thread is then joined. Only connecting cannot be ended
// that way, since a DNS lookup has no socket: that thread is detached, shares nothing with the caller but the Mailbox,
// and ends by connect_timeout.
#include "worker/source/client_thread.h"

#include <algorithm>
#include <cassert>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "worker/source/thread.h"

namespace cdc::source {
namespace {

constexpr auto kCancelInterval = std::chrono::milliseconds(50);

}  // namespace

// What the caller and the thread share, under `mutex`.
struct ClientThread::Mailbox {
  std::mutex mutex;
  std::condition_variable_any changed;
  Client* client = nullptr;
  const Job* job = nullptr;
  bool busy = true;  // connecting, or running the job
  bool quit = false;
  std::exception_ptr error;
};

// The thread's body.
void ClientThread::serve(Mailbox& box, const Options& options, std::chrono::seconds timeout) {
  std::optional<Client> client;
  std::exception_ptr error;
  try {
    client.emplace(options, timeout);
  } catch (...) {
    error = std::current_exception();
  }
  std::unique_lock lock(box.mutex);
  if (client) box.client = &*client;
  while (true) {
    box.error = std::exchange(error, nullptr);
    box.busy = false;
    box.changed.notify_all();
    box.changed.wait(lock, [&] { return box.busy || box.quit; });
    if (!box.busy || !client) break;
    lock.unlock();
    try {
      (*box.job)(*client);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
  }
  box.client = nullptr;
}

// Whether `done` came true before the deadline. It is called under the lock, and `cancel_` outside it.
template <typename Done>
bool ClientThread::wait_until(std::chrono::steady_clock::time_point deadline, Done done) {
  while (true) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= deadline) return false;
    {
      std::unique_lock lock(box_->mutex);
      const auto until = cancel_ ? std::min(deadline, now + kCancelInterval) : deadline;
      if (box_->changed.wait_until(lock, stop_, until, done)) return true;
    }
    if (stop_.stop_requested()) {
      throw Error(Error::Kind::kConnectionLost, "the connection to MySQL was closed on request");
    }
    if (cancel_) cancel_();
  }
}

ClientThread::ClientThread(const Options& options, Cancel cancel, std::stop_token stop, std::chrono::seconds timeout)
    : address_(address(options)),
      cancel_(std::move(cancel)),
      stop_(std::move(stop)),
      box_(std::make_shared<Mailbox>()) {
  thread_ = start_thread([box = box_, options, timeout](const std::stop_token&) { serve(*box, options, timeout); });
  try {
    await_job();
  } catch (...) {
    close();
    throw;
  }
}

ClientThread::~ClientThread() { close(); }

void ClientThread::run(const Job& job) {
  assert(std::this_thread::get_id() != thread_.get_id());  // a job cannot use its own connection
  if (!is_open()) throw Error(Error::Kind::kConnectionLost, "the connection to MySQL at " + address_ + " is closed");
  {
    const std::lock_guard lock(box_->mutex);
    box_->job = &job;
    box_->busy = true;
  }
  box_->changed.notify_all();
  try {
    await_job();
  } catch (...) {
    if (!is_open()) close();
    throw;
  }
}

void ClientThread::pause(std::chrono::milliseconds time) {
  wait_until(std::chrono::steady_clock::now() + time, [] { return false; });
}

bool ClientThread::is_open() const {
  const std::lock_guard lock(box_->mutex);
  return !box_->quit && !box_->busy && box_->client != nullptr && !box_->client->interrupted();
}

void ClientThread::close() {
  if (!thread_.joinable()) return;
  bool connecting = false;
  {
    const std::lock_guard lock(box_->mutex);
    box_->quit = true;
    connecting = box_->busy && box_->client == nullptr;
    if (box_->busy && !connecting) box_->client->interrupt();
  }
  box_->changed.notify_all();
  if (connecting) {
    // It may still be in a TLS handshake at exit, so the process must skip the libraries' exit handlers.
    thread_.detach();
  } else {
    thread_.join();
  }
}

void ClientThread::await_job() {
  while (!wait_until(std::chrono::steady_clock::now() + std::chrono::hours(1), [&] { return !box_->busy; })) {
  }
  if (box_->error) std::rethrow_exception(std::exchange(box_->error, nullptr));
}

}  // namespace cdc::source
