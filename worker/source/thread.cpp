// A new thread inherits its creator's signal mask, so the creator blocks everything for that moment.
#include "worker/source/thread.h"

#include <pthread.h>

#include <csignal>
#include <utility>

namespace cdc::source {
namespace {

thread_local bool is_background = false;

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

std::jthread start_thread(std::function<void(std::stop_token)> body) {
  const BlockedSignals blocked;
  return std::jthread([body = std::move(body)](std::stop_token stop) {
    is_background = true;
    body(std::move(stop));
  });
}

bool in_background_thread() { return is_background; }

}  // namespace cdc::source
