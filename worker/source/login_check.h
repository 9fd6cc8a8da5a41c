// A binlog connection outlives a changed password, a locked account or an expired certificate, often by weeks, and the
// source would then stop at some unrelated restart. This logs in anew from time to time, in a thread that never calls
// PostgreSQL, so that users hear of it while the stream still runs.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <thread>

#include "worker/source/options.h"

namespace cdc::source {

class LoginCheck {
 public:
  LoginCheck(Options options, std::chrono::milliseconds interval);

  // Why the last login was refused. An unreachable or busy server is no refusal: the stream reports a lost connection
  // itself.
  std::optional<Error> refusal() const;

 private:
  void run(const Options& options, std::chrono::milliseconds interval, const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::optional<Error> refusal_;
  std::jthread thread_;  // last, so that it is stopped and joined first
};

}  // namespace cdc::source
