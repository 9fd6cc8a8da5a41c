// The rows of one SELECT, for an executor that pulls them. The client library pushes rows, so a thread runs the
// statement and fills a buffer, and MySQL waits while that is full. Memory is two buffers and the largest row.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "worker/foreign/session.h"

namespace cdc::foreign {

class RowStream {
 public:
  // The session must outlive it, and is not to be used meanwhile. The result must have `width` columns.
  RowStream(Session& session, std::string sql, std::size_t width);
  RowStream(const RowStream&) = delete;
  RowStream& operator=(const RowStream&) = delete;
  ~RowStream();  // stops the session, unless the statement has ended

  // The row lasts until the next call. Nothing after the last. Throws what the statement threw.
  std::optional<source::RawRow> next();

 private:
  void run(source::Connection& connection, const std::string& sql);
  void append(source::RawRow fields);
  bool refill();

  Session& session_;
  const std::stop_token stop_;
  std::string taken_;        // the buffer that the main thread reads
  std::string_view unread_;  // the rest of it
  std::vector<std::string_view> fields_;

  // Shared with the thread.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string filling_;
  bool has_ended_ = false;
  std::exception_ptr error_;
  std::jthread thread_;  // last, so that it is joined first
};

}  // namespace cdc::foreign
