// MySQL does not say which position is visible. But a transaction owns its GTID, or counts as an ongoing anonymous one,
// from before it is written to the binlog until it is visible.
#include "worker/source/fence.h"

#include <algorithm>
#include <chrono>

namespace cdc::source {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPatience{1000};
// The count of anonymous transactions may never be 0 on a busy server.
constexpr milliseconds kQuietPatience{30};

template <typename Done>
bool poll(Connection& connection, milliseconds patience, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (milliseconds step{0}; !done(); step = std::min(step + milliseconds(1), milliseconds(20))) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    connection.pause(step);
  }
  return true;
}

Error not_visible(const binlog::Position& position) {
  return {Error::Kind::kBusy, "the commits up to " + binlog::to_string(position) + " are not visible on MySQL yet"};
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

bool await_visible(Connection& connection, const binlog::Position& position) {
  if (connection.flavor() == schema::Flavor::kMariaDb) {
    if (!poll(connection, kPatience, [&] { return snapshot_position(connection) >= position; })) {
      throw not_visible(position);
    }
    return true;
  }
  binlog::GtidSet waiting = owned_gtids(connection);
  const auto all_ended = [&] {
    if (!waiting.empty()) waiting = waiting.minus(waiting.minus(owned_gtids(connection)));
    return waiting.empty();
  };
  if (!poll(connection, kPatience, all_ended)) throw not_visible(position);
  return poll(connection, kQuietPatience, [&] { return no_anonymous_commit(connection); });
}

void probe(Connection& connection, std::string_view columns, std::string_view from, std::string_view condition) {
  // No row matches, so under READ COMMITTED each lock is given back at once. A read that kept its locks would
  // deadlock with writers.
  connection.query("SELECT " + std::string(columns) + " FROM " + std::string(from) + " WHERE (" +
                   std::string(condition) + ") AND RAND() < 0 LOCK IN SHARE MODE");
}

}  // namespace cdc::source
