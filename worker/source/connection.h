// One session on a MySQL or MariaDB server, whose settings do not depend on the server's defaults: UTC, a lax
// sql_mode, autocommit, READ COMMITTED, and a wait of one second for any lock. Statements and names are UTF-8, but a
// column's values come in its own character set.
//
// The client library blocks, so its calls run in a thread of the connection's own while the caller waits and can be
// cancelled. A connection that was cancelled, or has thrown an Error of kind kConnectionLost, is closed for good.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/schema/table.h"
#include "worker/source/error.h"
#include "worker/source/options.h"

namespace cdc::source {

// Called on the caller's thread at least every 100 ms while it waits. What it throws ends the call at once.
using Cancel = std::function<void()>;

using Row = std::vector<std::optional<std::string>>;
using Rows = std::vector<Row>;

// A row as it lies in the library's buffer. NULL is a view whose data() is null.
using RawRow = std::span<const std::string_view>;

class Connection {
 public:
  // A server that owes an answer and sends nothing for `timeout` counts as lost. A request on `stop` ends any call.
  Connection(Options options, Cancel cancel, std::stop_token stop = {},
             std::chrono::seconds timeout = std::chrono::seconds(30));
  Connection(Connection&&) noexcept;
  Connection& operator=(Connection&&) noexcept;
  ~Connection();

  Rows query(std::string_view sql);
  std::optional<std::string> query_value(std::string_view sql);  // of the first row; nothing for NULL or no row

  // The callbacks of these two run in the connection's thread, and only while the caller waits.
  //
  // This one is for statements that may scan a table: it waits past `timeout` while the server is working on it.
  void for_each_row(std::string_view sql, const std::function<void(RawRow)>& on_row);
  // Passes the binlog's events on until `on_event` returns false or, unless `follow`, the binlog ends.
  // The connection is closed afterwards.
  struct Dump {
    binlog::Position from;
    std::uint32_t server_id = 0;
    bool follow = false;
    bool annotate = false;
    std::chrono::milliseconds heartbeat{0};
  };
  void dump(const Dump& request, const std::function<bool(std::string_view)>& on_event);

  // Waits, and can be cancelled meanwhile.
  void pause(std::chrono::milliseconds time);
  // A second connection to the same address, which is cancelled in the same way.
  Connection another() const;

  bool is_open() const;
  const Options& options() const;       // after keep_tls, if the connection is encrypted
  const std::string& identity() const;  // as in Checkpoint::server
  schema::Flavor flavor() const;
  std::uint32_t version() const;          // 80402 for 8.4.2
  const std::string& tls_cipher() const;  // empty without TLS

 private:
  class Session;
  void set_up_session();

  std::unique_ptr<Session> session_;
};

// The hint for the Error that ends a dump when another replica connects with the same server id.
std::string clash_hint(std::uint32_t server_id);

// Parses a field of a result as an unsigned integer. Throws Error for anything else, NULL included.
std::uint64_t to_number(const std::optional<std::string>& field);

// A string literal for a Connection's session. Names are quoted by schema::quote.
std::string literal(std::string_view text);
std::string hex_literal(std::string_view bytes);

}  // namespace cdc::source
