// MySQL does not say which position is visible. But a transaction owns its GTID, or counts as an ongoing anonymous one,
// from before it is written to the binlog until it is visible. One that sets gtid_next, as a replica's do, owns its
// GTID from its first statement on, however long it stays open; so only those that are in the binlog are waited for.
#include "worker/source/fence.h"

#include <algorithm>
#include <chrono>

#include "worker/source/dump.h"
#include "worker/source/walk.h"

namespace cdc::source {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTimeout{1000};
// The count of anonymous transactions may never be 0 on a busy server.
constexpr milliseconds kShortTimeout{30};

template <typename Done>
bool poll(Connection& connection, milliseconds timeout, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (milliseconds step{0}; !done(); step = std::min(step + milliseconds(1), milliseconds(20))) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    connection.pause(step);
  }
  return true;
}

Error not_visible(const std::string& what) {
  return {Error::Kind::kBusy, what + " is in the binlog, but MySQL does not show its rows yet",
          "Its commit may be waiting for a semi-synchronous replica."};
}

binlog::GtidSet intersection(const binlog::GtidSet& a, const binlog::GtidSet& b) { return a.minus(a.minus(b)); }

// The GTIDs that the binlog has up to `position`. This reads at most one file, since each begins with the set of all
// earlier ones.
binlog::GtidSet logged_gtids(Connection& connection, const binlog::Position& position, const Checkpoint& known) {
  binlog::GtidSet logged = binlog::GtidSet::parse(known.gtid_set);
  if (known.position == position) return logged;
  const binlog::Position from = std::max(known.position, {position.file, kFirstEventOffset});
  logged.add(walk(connection, from, [&](const Boundary& at) { return at.position >= position; }).before);
  return logged;
}

bool no_anonymous_commit(Connection& connection) {
  const Rows rows = connection.query("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'");
  return !rows.empty() && rows.front().at(1) == "0";
}

}  // namespace

binlog::GtidSet owned_gtids(Connection& connection) {
  // Each number is followed by "#" and its owner's connection.
  std::string text = connection.query_value("SELECT @@global.gtid_owned").value_or("");
  for (std::size_t at = text.find('#'); at != std::string::npos; at = text.find('#', at)) {
    text.erase(at, text.find_first_not_of("0123456789", at + 1) - at);
  }
  return binlog::GtidSet::parse(text);
}

binlog::Position snapshot_position(Connection& connection) {
  binlog::Position position;
  for (const Row& row : connection.query("SHOW SESSION STATUS LIKE 'Binlog_snapshot_%'")) {
    if (row.at(0) == "Binlog_snapshot_file") position.file = row.at(1).value_or("");
    if (row.at(0) == "Binlog_snapshot_position") position.offset = to_number(row.at(1));
  }
  position.file.erase(0, position.file.rfind('/') + 1);
  return position;
}

bool await_visible(Connection& connection, const binlog::Position& position, const Checkpoint& known) {
  if (connection.flavor() == schema::Flavor::kMariaDb) {
    if (!poll(connection, kTimeout, [&] { return snapshot_position(connection) >= position; })) {
      throw not_visible("a transaction before " + binlog::to_string(position));
    }
    return true;
  }
  binlog::GtidSet waiting = owned_gtids(connection);
  const auto all_ended = [&] {
    if (!waiting.empty()) waiting = intersection(waiting, owned_gtids(connection));
    return waiting.empty();
  };
  // Ordinary commits end sooner than the binlog could be read.
  if (!poll(connection, known.position == position ? milliseconds(0) : kShortTimeout, all_ended)) {
    waiting = intersection(waiting, logged_gtids(connection, position, known));
    if (!poll(connection, kTimeout, all_ended)) throw not_visible("transaction " + waiting.to_string());
  }
  return poll(connection, kShortTimeout, [&] { return no_anonymous_commit(connection); });
}

void probe(Connection& connection, std::string_view columns, std::string_view from, std::string_view condition) {
  // No row matches, so under READ COMMITTED each lock is given back at once. A read that kept its locks would
  // deadlock with writers.
  connection.for_each_row("SELECT " + std::string(columns) + " FROM " + std::string(from) + " WHERE (" +
                              std::string(condition) + ") AND RAND() < 0 LOCK IN SHARE MODE",
                          [](RawRow) {});
}

}  // namespace cdc::source
