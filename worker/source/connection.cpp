// Sets up the SQL session, and turns each call into a job for the ClientThread.
#include "worker/source/connection.h"

#include <boost/algorithm/hex.hpp>
#include <iterator>
#include <map>

#include "worker/schema/numbers.h"
#include "worker/source/client_thread.h"

namespace cdc::source {
namespace {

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

// Whether the session is running a statement, and is not stuck sending its result into a dead connection. An account
// sees its own sessions without any privilege.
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
      : options(std::move(given)),
        cancel(std::move(on_wait)),
        stop(std::move(stop_token)),
        timeout(most_silence),
        thread(options, cancel, stop, timeout) {}

  Options options;
  const Cancel cancel;
  const std::stop_token stop;
  const std::chrono::seconds timeout;
  schema::Flavor flavor = schema::Flavor::kMySql;
  std::uint32_t version = 0;
  std::string identity;
  std::string tls_cipher;
  ClientThread thread;
};

Connection::Connection(Options options, Cancel cancel, std::stop_token stop, std::chrono::seconds timeout) {
  try {
    session_ = std::make_unique<Session>(std::move(options), std::move(cancel), std::move(stop), timeout);
    set_up_session();
  } catch (const Error& error) {
    throw ConnectError(error);
  }
}

void Connection::set_up_session() {
  Session& session = *session_;
  session.thread.run([&](Client& client) { session.tls_cipher = client.tls_cipher(); });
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
  session_->thread.run([&](Client& client) { client.query(sql, keep, {}); });
  return rows;
}

std::optional<std::string> Connection::query_value(std::string_view sql) {
  Rows rows = query(sql);
  if (rows.empty()) return std::nullopt;
  return std::move(rows.front().at(0));
}

void Connection::for_each_row(std::string_view sql, const std::function<void(RawRow)>& on_row) {
  if (session_->cancel) session_->cancel();
  session_->thread.run([&](Client& client) {
    // This runs in the connection's thread, where the caller's `cancel` must not be called.
    const Cancel when_interrupted = [&] {
      if (client.interrupted())
        throw Error(Error::Kind::kConnectionLost, "the connection to MySQL was closed on request");
    };
    client.query(sql, on_row, [&](std::uint64_t id) {
      Connection other(options(), when_interrupted, session_->stop, session_->timeout);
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
  session_->thread.run([&](Client& client) {
    try {
      client.dump(dump, on_event);
    } catch (...) {
      client.interrupt();
      throw;
    }
    client.interrupt();
  });
  session_->thread.close();
}

void Connection::pause(std::chrono::milliseconds time) { session_->thread.pause(time); }

Connection Connection::another() const {
  Connection other(session_->options, session_->cancel, session_->stop, session_->timeout);
  if (other.identity() != identity()) {
    throw Error(Error::Kind::kConnectionLost, "two connections to " + address(options()) + " reached different servers",
                "Use an address that leads to one server, not to a load balancer.");
  }
  return other;
}

bool Connection::is_open() const { return session_->thread.is_open(); }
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
