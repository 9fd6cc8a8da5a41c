// Closing a socket does not end a statement: MySQL notices only when it next writes. So a statement that is given up is
// killed from a second connection.
#include "worker/foreign/session.h"

#include <algorithm>
#include <cassert>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "worker/catalog/connection_options.h"
#include "worker/pg/error.h"
#include "worker/source/thread.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
}

namespace cdc::foreign {
namespace {

using namespace std::chrono_literals;
using source::Error;

// A statement with a selective condition may send nothing for hours, also between two rows. So the client library gets
// no useful timeout, and keep_waiting() asks the server instead.
constexpr auto kLibraryTimeout = 24h * 7;
constexpr auto kLongestSilence = 15s;
// The backend may be about to exit, which would end the thread that kills. But an unreachable server must not delay a
// cancel.
constexpr auto kWaitForKill = 500ms;
constexpr std::size_t kMostIdleSessions = 2;
constexpr std::uint64_t kLongestStatement = 1 << 20;

std::vector<std::unique_ptr<Session>>& idle_sessions() {
  // Never destroyed, since exit handlers must not wait for threads.
  static std::vector<std::unique_ptr<Session>>* sessions = nullptr;
  if (sessions == nullptr) {
    const XactCallback close_all = [](XactEvent event, void*) {
      if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) sessions->clear();
    };
    sessions = new std::vector<std::unique_ptr<Session>>;
    pg::call([&] { RegisterXactCallback(close_all, nullptr); });
  }
  return *sessions;
}

}  // namespace

Session::Session(const source::Options& options)
    : options_(options),
      connection_(
          options,
          [this] {
            if (!source::in_background_thread()) keep_waiting();
          },
          stop_.get_token(), kLibraryTimeout) {
  // A query waits for a lock until it is cancelled, as it would in PostgreSQL. READ ONLY also binds the functions that
  // a view calls.
  connection_.query("SET lock_wait_timeout = 31536000");
  connection_.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
  const source::Row row = connection_.query("SELECT CONNECTION_ID(), @@max_allowed_packet").at(0);
  id_ = source::to_number(row.at(0));
  longest_statement_ = std::min(source::to_number(row.at(1)) / 2, kLongestStatement);
}

Session::~Session() {
  try {
    if (!connection_.is_open()) kill();
  } catch (const std::exception&) {
    // No thread could be started. MySQL ends the statement when it next writes.
  }
}

std::unique_ptr<Session> Session::take(Oid server, Oid role) {
  const source::Options options = catalog::reader_options(server, role);
  auto& idle = idle_sessions();
  const auto found = std::ranges::find_if(idle, [&](const auto& each) { return each->options_ == options; });
  if (found != idle.end()) {
    std::unique_ptr<Session> session = std::move(*found);
    idle.erase(found);
    if (session->try_query("DO 0")) return session;
  }
  return std::make_unique<Session>(options);
}

void Session::give_back(std::unique_ptr<Session> session) {
  if (!session->is_usable() || !session->try_query("ROLLBACK AND NO CHAIN NO RELEASE")) return;
  auto& idle = idle_sessions();
  if (idle.size() == kMostIdleSessions) idle.erase(idle.begin());
  idle.push_back(std::move(session));
}

bool Session::try_query(const char* sql) {
  try {
    connection().query(sql);
    return true;
  } catch (const Error&) {
    return false;
  }
}

source::Connection& Session::connection() {
  note_progress();
  return connection_;
}

void Session::note_progress() {
  assert(!source::in_background_thread());
  silent_since_ = Clock::now();
  was_idle_ = false;
}

void Session::keep_waiting() {
  pg::check_interrupts();
  if (Clock::now() - silent_since_ < kLongestSilence + (id_ == 0 ? options_.connect_timeout : 0s)) return;
  // The statement may have ended just before the server was asked, so it takes two such answers.
  const bool is_idle = id_ == 0 || !is_working();
  if (is_idle && was_idle_) {
    throw Error(Error::Kind::kConnectionLost,
                "lost the connection to MySQL at " + source::address(options_) + ": no answer came");
  }
  was_idle_ = is_idle;
  silent_since_ = Clock::now();
}

// Whether the session is running a statement, and is not stuck sending its result into a dead connection.
bool Session::is_working() const {
  try {
    source::Connection other(connection_.options(), pg::check_interrupts);
    return other.identity() != connection_.identity() ||
           other.query_value("SELECT 1 FROM information_schema.processlist WHERE id = " + std::to_string(id_) +
                             " AND command = 'Query'"
                             " AND COALESCE(state, '') NOT IN ('Writing to net', 'Sending to client')");
  } catch (const Error& error) {
    // A server that refuses a further connection is alive. The numbers from 2000 to 2999 are the client library's.
    return error.code() != 0 && error.code() / 1000 != 2;
  }
}

void Session::kill() const {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> killed = done->get_future();
  // The thread may outlive this object, so it has copies.
  std::jthread thread = source::start_thread([done, options = connection_.options(), server = connection_.identity(),
                                              id = id_, opened_at = opened_at_](const std::stop_token&) {
    try {
      source::Connection other(options, {}, {}, options.connect_timeout);
      // On another server, or after a restart, the id is that of someone else's session.
      const auto age = std::chrono::floor<std::chrono::seconds>(Clock::now() - opened_at);
      const std::uint64_t uptime = source::to_number(other.query("SHOW GLOBAL STATUS LIKE 'Uptime'").at(0).at(1));
      if (other.identity() == server && uptime >= static_cast<std::uint64_t>(age.count())) {
        other.query("KILL " + std::to_string(id));
      }
    } catch (const std::exception&) {
      // The session has ended by itself, or the server is out of reach.
    }
    done->set_value();
  });
  if (killed.wait_for(kWaitForKill) != std::future_status::ready) thread.detach();
}

}  // namespace cdc::foreign
