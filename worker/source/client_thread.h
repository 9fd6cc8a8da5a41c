// The thread that owns one Client. The client library blocks, so the caller hands each call to this thread and waits
// in a way that can be cancelled. There is one job at a time, and one caller.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "worker/source/client.h"

namespace cdc::source {

class ClientThread {
 public:
  using Job = std::function<void(Client&)>;

  // Returns once connected. The arguments are as for Connection.
  ClientThread(const Options& options, Cancel cancel, std::stop_token stop, std::chrono::seconds timeout);
  ClientThread(const ClientThread&) = delete;
  ClientThread& operator=(const ClientThread&) = delete;
  ~ClientThread();

  // Throws what the job or `cancel` threw. Either way the job has ended, so it may refer to the caller's stack.
  void run(const Job& job);
  void pause(std::chrono::milliseconds time);
  bool is_open() const;
  void close();

 private:
  struct Mailbox;
  static void serve(Mailbox& box, const Options& options, std::chrono::seconds timeout);
  template <typename Done>
  bool wait_until(std::chrono::steady_clock::time_point deadline, Done done);
  void await_job();

  const std::string address_;
  const Cancel cancel_;
  const std::stop_token stop_;
  std::shared_ptr<Mailbox> box_;
  std::jthread thread_;
};

}  // namespace cdc::source
