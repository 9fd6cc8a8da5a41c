// A backend's connection to MySQL, for foreign tables. It is read-only, and serves one scan at a time.
//
// Whoever has taken a Session owns it. Destroying it closes the connection and ends its statement on MySQL, so an error
// needs no further cleanup. One that is given back is kept for the next scan, until the PostgreSQL transaction ends.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "worker/pg/types.h"
#include "worker/source/connection.h"

namespace cdc::foreign {

class Session {
 public:
  explicit Session(const source::Options& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // With the role's user mapping.
  static std::unique_ptr<Session> take(Oid server, Oid role);
  // Ends its MySQL transaction, if it has one. No statement may be under way.
  static void give_back(std::unique_ptr<Session> session);

  source::Connection& connection();
  std::size_t longest_statement() const { return longest_statement_; }  // in bytes

  // Call it often while the main thread waits for MySQL. It raises for a cancel, and for a link that has gone silent.
  void keep_waiting();
  void note_progress();

  // Ends the call that another thread is making on the connection, which is of no use afterwards.
  void stop() { stop_.request_stop(); }
  std::stop_token stop_token() const { return stop_.get_token(); }
  bool is_usable() const { return connection_.is_open() && !stop_.stop_requested(); }

 private:
  using Clock = std::chrono::steady_clock;
  bool try_query(const char* sql);
  bool is_working() const;
  void kill() const;

  const source::Options options_;  // as asked for; the connection's own may insist on TLS
  const Clock::time_point opened_at_ = Clock::now();
  Clock::time_point silent_since_ = opened_at_;
  bool was_idle_ = false;  // at the last look at MySQL's process list
  std::uint64_t id_ = 0;   // on MySQL; 0 until the session is set up
  std::size_t longest_statement_ = 0;
  std::stop_source stop_;
  source::Connection connection_;  // last, since its constructor calls keep_waiting()
};

}  // namespace cdc::foreign
