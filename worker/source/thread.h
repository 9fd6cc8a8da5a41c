// Threads inside a PostgreSQL process, whose signal handlers must run on the main thread alone.
#pragma once

#include <functional>
#include <stop_token>
#include <thread>

namespace cdc::source {

// All signals are blocked in the thread from its first instruction on. `body` must not throw.
std::jthread start_thread(std::function<void(std::stop_token)> body);

// For assertions: whether the caller runs in a thread that start_thread made. Such a thread must not call PostgreSQL.
bool in_background_thread();

}  // namespace cdc::source
