// The blocking calls of the client library, be it MariaDB's connector or Oracle's libmysqlclient. A Client is made,
// used and destroyed by one thread; only interrupt() is for others.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "worker/source/connection.h"

namespace cdc::source {

class Client {
 public:
  Client(const Options& options, std::chrono::seconds timeout);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Called with this session's connection id each time that `timeout` passes before the answer begins; true means "keep
  // waiting". If it is empty, the first timeout ends the connection.
  using IsWorking = std::function<bool(std::uint64_t)>;
  void query(std::string_view sql, const std::function<void(RawRow)>& on_row, const IsWorking& is_working);
  void dump(const Connection::Dump& request, const std::function<bool(std::string_view)>& on_event);

  // Makes the call under way, and all later ones, fail at once.
  void interrupt();
  bool interrupted() const;
  std::string tls_cipher() const;

 private:
  struct Handle;
  [[noreturn]] void fail(bool connecting = false);
  void await_answer(const IsWorking& is_working);

  std::string address_;
  std::chrono::seconds timeout_;
  std::uint32_t server_id_ = 0;  // of the dump
  std::unique_ptr<Handle> handle_;
};

}  // namespace cdc::source
