// Only this file and secure_login.cpp call the client library. They hide where the two libraries differ.
#include "worker/source/client.h"

#include <fcntl.h>
#include <mysql.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <cassert>

#include <array>
#include <atomic>
#include <boost/endian/conversion.hpp>
#include <cerrno>
#include <mutex>
#include <new>
#include <system_error>
#include <vector>

#include "worker/source/secure_login.h"
#include "worker/source/thread.h"

namespace cdc::source {
namespace {

constexpr unsigned kDumpNonBlocking = 1;
constexpr unsigned kDumpAnnotateRows = 2;  // MariaDB's
// The largest event, with room for the byte before it.
constexpr unsigned long kMaxPacket = (1UL << 30) + (1UL << 20);

Error::Kind kind_of(unsigned code) {
  switch (code) {
    case 1205:  // lock wait timeout
    case 1213:  // deadlock
      return Error::Kind::kBusy;
    case 1044:  // no access to the database
    case 1045:  // wrong password
    case 1130:  // host not allowed
    case 1142:  // no access to the table
    case 1143:  // no access to the column
    case 1227:  // missing privilege
    case 1698:  // refused by the account's plugin
    case 1820:  // expired password
    case 1862:
    case 3118:  // locked account
    case 4151:
    case kTlsDemanded:
      return Error::Kind::kDenied;
    case 1049:  // no such database
    case 1054:  // no such column
    case 1146:  // no such table
    case 1176:  // no such index
    case 1412:  // the table is newer than the snapshot
      return Error::Kind::kChanged;
    case 1040:  // too many connections
    case 1053:  // shutting down
    case 1203:  // too many connections of this user
    case 1236:  // the dump was broken off
    case 1317:  // the query was killed
    case 1927:  // the connection was killed
    case 4031:  // idle for too long
    case 4052:  // another replica has the same server id
      return Error::Kind::kConnectionLost;
    default:
      const bool network = code >= 1152 && code <= 1161;
      const bool library = code >= 2000 && code < 3000;
      return code == 0 || network || library ? Error::Kind::kConnectionLost : Error::Kind::kRefused;
  }
}

std::string connect_hint(unsigned code) {
  if (code == kTlsDemanded) return "Set ssl_mode to required, verify_ca or verify_identity.";
  if (code == kTlsFailed) return "Check ssl_mode, ssl_ca, ssl_cert and ssl_key against the server's TLS set-up.";
  if (kind_of(code) == Error::Kind::kDenied) {
    return "Check the user and the password, that the account may connect from this host, and whether it requires "
           "TLS or a client certificate.";
  }
  return "Check the host and the port, and that the server is running and listens on that address (bind_address).";
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

template <typename T>
void set(MYSQL* mysql, mysql_option option, T value) {
  mysql_options(mysql, option, &value);
}

// Also true for a socket that is closed or has an error, which the next read reports.
bool becomes_readable(int socket, std::chrono::milliseconds time) {
  pollfd wanted{.fd = socket, .events = POLLIN, .revents = 0};
  return poll(&wanted, 1, static_cast<int>(time.count())) != 0;
}

}  // namespace

struct Client::Handle {
  Handle() {
    assert(in_background_thread());
    static std::once_flag once;
    std::call_once(once, [] { mysql_library_init(0, nullptr, nullptr); });
    mysql = mysql_init(nullptr);
    if (mysql == nullptr) throw std::bad_alloc();
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    mysql_close(mysql);
    mysql_thread_end();
    if (socket >= 0) close(socket);
  }

  MYSQL* mysql = nullptr;
  // For interrupt(). It is a dup() of the library's socket: the library closes its own descriptor on an error, and
  // another file might then get that number.
  int socket = -1;
  std::atomic<bool> interrupted = false;
};

Client::Client(const Options& options, std::chrono::seconds timeout)
    : address_(address(options)), timeout_(timeout), handle_(std::make_unique<Handle>()) {
  // Both libraries would log in under the name of PostgreSQL's own system account.
  if (options.user.empty()) {
    throw Error(Error::Kind::kInvalid, "no MySQL user is given", "Name one in the URL or in the user mapping.");
  }
  MYSQL* mysql = handle_->mysql;
  set<unsigned>(mysql, MYSQL_OPT_PROTOCOL, options.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET);
  set<unsigned>(mysql, MYSQL_OPT_CONNECT_TIMEOUT, options.connect_timeout.count());
  set<unsigned>(mysql, MYSQL_OPT_READ_TIMEOUT, timeout.count());
  set<unsigned>(mysql, MYSQL_OPT_WRITE_TIMEOUT, timeout.count());
  set<unsigned>(mysql, MYSQL_OPT_LOCAL_INFILE, 0);
  set(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, kMaxPacket);
  mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options4(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "mysql_cdc");
  secure_login(mysql, options);

  if (mysql_real_connect(mysql, options.socket.empty() ? options.host.c_str() : "localhost", options.user.c_str(),
                         options.password.c_str(), nullptr, options.port, or_null(options.socket), 0) == nullptr) {
    if (const std::optional<Error> refusal = login_refusal(mysql, options)) throw Error(*refusal);
    fail(true);
  }
#ifdef MARIADB_PACKAGE_VERSION_ID
  const int socket = mysql_get_socket(mysql);
#else
  const int socket = mysql->net.fd;
#endif
  handle_->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
  if (handle_->socket < 0) throw std::system_error(errno, std::generic_category(), "could not duplicate a socket");
}

Client::~Client() = default;

void Client::fail(bool connecting) {
  const unsigned code = mysql_errno(handle_->mysql);
  const std::string text = mysql_error(handle_->mysql);
  const Error::Kind kind = kind_of(code);
  if (connecting) {
    throw Error(kind, "could not connect to MySQL at " + address_ + ": " + text, connect_hint(code), code);
  }
  if (kind != Error::Kind::kConnectionLost)
    throw Error(kind, "MySQL error " + std::to_string(code) + ": " + text, {}, code);
  interrupt();
  const bool clash = code == 4052 || text.find("same server_uuid/server_id") != std::string::npos;
  throw Error(kind, "lost the connection to MySQL at " + address_ + ": " + text, clash ? clash_hint(server_id_) : "",
              code);
}

void Client::await_answer(const IsWorking& is_working) {
  // The statement may have ended just before the server was asked about it.
  constexpr std::chrono::seconds kLastChance{2};
  while (!becomes_readable(handle_->socket, timeout_)) {
    try {
      if (is_working(mysql_thread_id(handle_->mysql)) || becomes_readable(handle_->socket, kLastChance)) continue;
      throw Error(Error::Kind::kConnectionLost, "lost the connection to MySQL at " + address_ + ": no answer came");
    } catch (...) {
      interrupt();
      throw;
    }
  }
}

void Client::query(std::string_view sql, const std::function<void(RawRow)>& on_row, const IsWorking& is_working) {
  assert(in_background_thread());
  MYSQL* mysql = handle_->mysql;
  if (mysql_send_query(mysql, sql.data(), sql.size()) != 0) fail();
  if (is_working) await_answer(is_working);
  if (mysql_read_query_result(mysql)) fail();
  // A compound statement (BEGIN NOT ATOMIC) answers with several results.
  for (int more = 0; more == 0;) {
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(mysql_use_result(mysql), mysql_free_result);
    if (result) {
      std::vector<std::string_view> fields(mysql_num_fields(result.get()));
      while (char* const* row = mysql_fetch_row(result.get())) {
        const unsigned long* lengths = mysql_fetch_lengths(result.get());
        for (std::size_t i = 0; i < fields.size(); ++i) {
          fields[i] = row[i] == nullptr ? std::string_view() : std::string_view(row[i], lengths[i]);
        }
        try {
          on_row(fields);
        } catch (...) {
          interrupt();  // or freeing the result would read all the rest
          throw;
        }
      }
    }
    if (mysql_errno(mysql) != 0) fail();
    more = mysql_more_results(mysql) ? mysql_next_result(mysql) : -1;
    if (more > 0) fail();
  }
}

void Client::dump(const Connection::Dump& request, const std::function<bool(std::string_view)>& on_event) {
  assert(in_background_thread());
  MYSQL* mysql = handle_->mysql;
  server_id_ = request.server_id;
  const unsigned flags = (request.follow ? 0 : kDumpNonBlocking) | (request.annotate ? kDumpAnnotateRows : 0);
#ifdef MARIADB_PACKAGE_VERSION_ID
  std::array<unsigned char, 10> fixed{};
  boost::endian::store_little_u32(fixed.data(), request.from.offset);
  boost::endian::store_little_u16(&fixed[4], flags);
  boost::endian::store_little_u32(&fixed[6], request.server_id);
  const std::string command = std::string(fixed.begin(), fixed.end()) + request.from.file;
  if (mysql->methods->db_command(mysql, COM_BINLOG_DUMP, command.data(), command.size(), 1, nullptr) != 0) fail();
  const auto next_packet = [&]() -> std::string_view {
    const unsigned long size = mysql_net_read_packet(mysql);
    if (size == packet_error || size == 0) fail();
    if (mysql->net.read_pos[0] == 0xFE) return {};
    return {reinterpret_cast<const char*>(mysql->net.read_pos), size};
  };
#else
  MYSQL_RPL replication{};
  replication.file_name = request.from.file.c_str();
  replication.file_name_length = request.from.file.size();
  replication.start_position = request.from.offset;
  replication.server_id = request.server_id;
  replication.flags = flags;
  if (mysql_binlog_open(mysql, &replication) != 0) fail();
  const auto next_packet = [&]() -> std::string_view {
    if (mysql_binlog_fetch(mysql, &replication) != 0) fail();
    return {reinterpret_cast<const char*>(replication.buffer), replication.size};
  };
#endif
  for (std::string_view packet = next_packet(); !packet.empty(); packet = next_packet()) {
    if (!on_event(packet.substr(1))) return;
  }
  if (request.follow) throw Error(Error::Kind::kConnectionLost, "MySQL at " + address_ + " stopped sending its binlog");
}

void Client::interrupt() {
  handle_->interrupted = true;
  // Closing then resets the TCP connection. Otherwise a server that is waiting for room to write may go on waiting for
  // a minute.
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(handle_->socket, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  shutdown(handle_->socket, SHUT_RDWR);
}

bool Client::interrupted() const { return handle_->interrupted; }

std::string Client::tls_cipher() const {
  const char* cipher = mysql_get_ssl_cipher(handle_->mysql);
  return cipher == nullptr ? "" : cipher;
}

}  // namespace cdc::source
