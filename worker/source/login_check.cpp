// Each check is one short connection.
#include "worker/source/login_check.h"

#include <cassert>
#include <condition_variable>
#include <utility>

#include "worker/source/connection.h"
#include "worker/source/thread.h"

namespace cdc::source {
namespace {

// A server may lock an account after some failed logins, so a refused one is repeated less often.
constexpr int kSlowdownWhenRefused = 6;

}  // namespace

LoginCheck::LoginCheck(Options options, std::chrono::milliseconds interval) {
  thread_ = start_thread(
      [this, options = std::move(options), interval](const std::stop_token& stop) { run(options, interval, stop); });
}

std::optional<Error> LoginCheck::refusal() const {
  const std::lock_guard lock(mutex_);
  return refusal_;
}

void LoginCheck::run(const Options& options, std::chrono::milliseconds interval, const std::stop_token& stop) {
  assert(in_background_thread());
  std::condition_variable_any timer;
  std::unique_lock lock(mutex_);
  while (!timer.wait_for(lock, stop, refusal_ ? interval * kSlowdownWhenRefused : interval,
                         [&] { return stop.stop_requested(); })) {
    lock.unlock();
    try {
      const Connection connection(options, {}, stop);
      lock.lock();
      refusal_.reset();
    } catch (const Error& error) {
      lock.lock();
      if (!error.retryable() || is_tls_error(error)) refusal_ = error;
    } catch (const std::exception&) {
      lock.lock();  // out of memory or threads, which says nothing of the login
    }
  }
}

}  // namespace cdc::source
