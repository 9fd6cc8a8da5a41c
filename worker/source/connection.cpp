// Hands each call to the connection's thread and waits for it. A call that is cancelled is ended by shutting its socket
// down, and is waited for, since it works on the caller's memory. Only connecting cannot be ended so (a name look-up
// has no socket): that thread is left behind with memory of its own, and ends by connect_timeout.
#include "worker/source/connection.h"

#include <unistd.h>

#include <atomic>
#include <boost/algorithm/hex.hpp>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iterator>
#include <map>
#include <mutex>

#include "worker/schema/numbers.h"
#include "worker/source/client.h"
#include "worker/source/thread.h"

namespace cdc::source {
namespace {

constexpr auto kCancelInterval = std::chrono::milliseconds(50);

using Job = std::function<void(Client&)>;

// What the caller and the connection's thread share.
struct Mailbox {
  std::mutex mutex;
  std::condition_variable_any changed;
  Client* client = nullptr;
  const Job* job = nullptr;
  bool busy = true;  // connecting, or running the job
  bool quit = false;
  std::exception_ptr error;
};

void serve(Mailbox& box, const Options& options, std::chrono::seconds patience) {
  std::optional<Client> client;
  std::exception_ptr error;
  try {
    client.emplace(options, patience);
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

std::string session_settings(schema::Flavor flavor, std::uint32_t version) {
  // The long write timeout lets the reader pause while PostgreSQL is busy. The sort settings are for keys that are
  // indexed by a prefix, which must be sorted by more than that prefix.
  std::string sql =
      "SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', "
      "autocommit = 1, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 86400, "
      "net_write_timeout = 86400, sql_select_limit = 18446744073709551615, sql_big_selects = 1, "
      "sql_auto_is_null = 0, sql_quote_show_create = 1, lc_messages = 'en_US', max_sort_length = 16384, "
      "sort_buffer_size = 4194304";
  if (flavor == schema::Flavor::kMariaDb) return sql + ", max_statement_time = 0";
  if (version >= 50708) sql += ", max_execution_time = 0";
  if (version >= 80003) sql += ", optimizer_switch = 'use_invisible_indexes=on'";
  if (version >= 80030) sql += ", show_gipk_in_create_table_and_information_schema = ON";
  return sql;
}

// Whether the session is running a statement, and is not stuck sending its result into a dead link. An account sees its
// own sessions without any privilege.
bool is_working(Connection& other, std::uint64_t session) {
  return !other
              .query("SELECT 1 FROM information_schema.processlist WHERE id = " + std::to_string(session) +
                     " AND command = 'Query' AND COALESCE(state, '') NOT IN ('Writing to net', 'Sending to client')")
              .empty();
}

}  // namespace

class Connection::Session {
 public:
  Session(Options given, Cancel on_wait, std::stop_token stop_token, std::chrono::seconds most_silence)
      : options(std::move(given)), cancel(std::move(on_wait)), stop(std::move(stop_token)), patience(most_silence) {
    thread_ = start_thread([box = box_, options = options, patience = patience](const std::stop_token&) {
      serve(*box, options, patience);
    });
    try {
      finish();
    } catch (...) {
      close();
      throw;
    }
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { close(); }

  void run(const Job& job) {
    if (!is_open())
      throw Error(Error::Kind::kConnectionLost, "the connection to MySQL at " + address(options) + " is closed");
    {
      const std::lock_guard lock(box_->mutex);
      box_->job = &job;
      box_->busy = true;
    }
    box_->changed.notify_all();
    try {
      finish();
    } catch (...) {
      if (!is_open()) close();
      throw;
    }
  }

  // Whether `done` came true; it is called under the lock.
  template <typename Done>
  bool wait_until(std::chrono::steady_clock::time_point deadline, Done done) {
    while (true) {
      const auto now = std::chrono::steady_clock::now();
      if (now >= deadline) return false;
      {
        std::unique_lock lock(box_->mutex);
        const auto until = cancel ? std::min(deadline, now + kCancelInterval) : deadline;
        if (box_->changed.wait_until(lock, stop, until, done)) return true;
      }
      if (stop.stop_requested())
        throw Error(Error::Kind::kConnectionLost, "the connection to MySQL was closed on request");
      if (cancel) cancel();
    }
  }

  bool is_open() const {
    const std::lock_guard lock(box_->mutex);
    return !box_->quit && !box_->busy && box_->client != nullptr && !box_->client->interrupted();
  }

  void close() {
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

  Options options;
  const Cancel cancel;
  const std::stop_token stop;
  const std::chrono::seconds patience;
  schema::Flavor flavor = schema::Flavor::kMySql;
  std::uint32_t version = 0;
  std::string identity;
  std::string tls_cipher;

 private:
  void finish() {
    while (!wait_until(std::chrono::steady_clock::now() + std::chrono::hours(1), [&] { return !box_->busy; })) {
    }
    if (box_->error) std::rethrow_exception(std::exchange(box_->error, nullptr));
  }

  std::shared_ptr<Mailbox> box_ = std::make_shared<Mailbox>();
  std::jthread thread_;
};

Connection::Connection(Options options, Cancel cancel, std::stop_token stop, std::chrono::seconds patience) {
  try {
    session_ = std::make_unique<Session>(std::move(options), std::move(cancel), std::move(stop), patience);
    set_up_session();
  } catch (const Error& error) {
    throw ConnectError(error);
  }
}

void Connection::set_up_session() {
  Session& session = *session_;
  session.run([&](Client& client) { session.tls_cipher = client.tls_cipher(); });
  if (!session.tls_cipher.empty()) keep_tls(session.options);

  const std::string version = query_value("SELECT CAST(VERSION() AS BINARY) LIMIT 1").value_or("");
  const bool mariadb = version.find("MariaDB") != std::string::npos;
  session.flavor = mariadb ? schema::Flavor::kMariaDb : schema::Flavor::kMySql;
  session.version = schema::parse_version(version);
  if (session.version < (mariadb ? 100300 : 50700)) {
    throw Error(Error::Kind::kUnusable, "the server's version " + version + " is too old",
                "Use MySQL 5.7 or MariaDB 10.3, or a later one.");
  }
  query(session_settings(session.flavor, session.version));
  query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");

  if (!mariadb) {
    session.identity = query_value("SELECT @@server_uuid").value_or("");
    return;
  }
  // server_uid comes from the network card and the port, so a replica that takes over the address can have the same.
  std::map<std::string, std::string> variables;
  for (Row& row : query("SHOW GLOBAL VARIABLES WHERE variable_name IN ('server_uid', 'server_id', 'hostname')")) {
    variables[row.at(0).value_or("")] = row.at(1).value_or("");
  }
  session.identity =
      variables["server_id"] + "@" + variables[variables.contains("server_uid") ? "server_uid" : "hostname"];
}

Connection::Connection(Connection&&) noexcept = default;
Connection& Connection::operator=(Connection&&) noexcept = default;
Connection::~Connection() = default;

Rows Connection::query(std::string_view sql) {
  Rows rows;
  const auto keep = [&](RawRow fields) {
    Row& row = rows.emplace_back();
    for (const std::string_view field : fields) {
      row.push_back(field.data() == nullptr ? std::nullopt : std::optional<std::string>(field));
    }
  };
  // A long run of quick calls must be as easy to cancel as one slow call.
  if (session_->cancel) session_->cancel();
  session_->run([&](Client& client) { client.query(sql, keep, {}); });
  return rows;
}

std::optional<std::string> Connection::query_value(std::string_view sql) {
  Rows rows = query(sql);
  if (rows.empty()) return std::nullopt;
  return std::move(rows.front().at(0));
}

void Connection::for_each_row(std::string_view sql, const std::function<void(RawRow)>& on_row) {
  if (session_->cancel) session_->cancel();
  session_->run([&](Client& client) {
    // This runs in the connection's thread, where the caller's `cancel` must not be called.
    const Cancel when_interrupted = [&] {
      if (client.interrupted())
        throw Error(Error::Kind::kConnectionLost, "the connection to MySQL was closed on request");
    };
    client.query(sql, on_row, [&](std::uint64_t id) {
      Connection other(options(), when_interrupted, session_->stop, session_->patience);
      return other.identity() == identity() && is_working(other, id);
    });
  });
}

void Connection::dump(const Dump& request, const std::function<bool(std::string_view)>& on_event) {
  // Naming any checksum says that we understand them. It applies only to the rotation that opens the dump; all other
  // events are as their file's format description says. Capability 4 asks MariaDB for its GTID events.
  const std::string period = std::to_string(std::chrono::nanoseconds(request.heartbeat).count());
  query(
      "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4, "
      "@master_heartbeat_period = " +
      period + ", @source_heartbeat_period = " + period);
  Dump dump = request;
  dump.annotate = request.annotate && flavor() == schema::Flavor::kMariaDb;
  session_->run([&](Client& client) {
    try {
      client.dump(dump, on_event);
    } catch (...) {
      client.interrupt();
      throw;
    }
    client.interrupt();
  });
  session_->close();
}

void Connection::pause(std::chrono::milliseconds time) {
  session_->wait_until(std::chrono::steady_clock::now() + time, [] { return false; });
}

Connection Connection::another() const {
  Connection other(session_->options, session_->cancel, session_->stop, session_->patience);
  if (other.identity() != identity()) {
    throw Error(Error::Kind::kConnectionLost, "two connections to " + address(options()) + " reached different servers",
                "Use an address that leads to one server, not to a load balancer.");
  }
  return other;
}

bool Connection::is_open() const { return session_->is_open(); }
const Options& Connection::options() const { return session_->options; }
const std::string& Connection::identity() const { return session_->identity; }
schema::Flavor Connection::flavor() const { return session_->flavor; }
std::uint32_t Connection::version() const { return session_->version; }
const std::string& Connection::tls_cipher() const { return session_->tls_cipher; }

std::string clash_hint(std::uint32_t server_id) {
  return "Another reader of the binlog uses server_id " + std::to_string(server_id) +
         ". Choose a new one with mysql_cdc.alter_source.";
}

std::uint64_t to_number(const std::optional<std::string>& field) {
  const std::string text = field.value_or("NULL");
  if (const auto number = schema::parse_number<std::uint64_t>(text)) return *number;
  throw Error(Error::Kind::kRefused, "MySQL sent \"" + text + "\" where a number was expected");
}

std::string literal(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += c;
    quoted += c;
  }
  return quoted + "'";
}

std::string hex_literal(std::string_view bytes) {
  std::string quoted = "X'";
  boost::algorithm::hex(bytes.begin(), bytes.end(), std::back_inserter(quoted));
  return quoted + "'";
}

}  // namespace cdc::source
