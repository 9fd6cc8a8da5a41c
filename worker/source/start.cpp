// resolve_start: from what a user wrote to a checkpoint between two transactions, with its exact GTID set.
#include "worker/source/start.h"

#include <boost/algorithm/string/trim.hpp>
#include <chrono>
#include <regex>

#include "worker/schema/text.h"
#include "worker/source/dump.h"
#include "worker/source/fence.h"
#include "worker/source/server.h"
#include "worker/source/walk.h"

namespace cdc::source {
namespace {

using Instant = std::chrono::sys_time<std::chrono::microseconds>;

Error cannot_start(std::string_view text, const std::string& cause, const std::string& hint) {
  return {Error::Kind::kInvalid, "cannot start from \"" + std::string(text) + "\": " + cause, hint};
}

Error malformed(std::string_view text) {
  return cannot_start(
      text, "it is not a place in the binlog",
      "Use latest, earliest, file:position, a GTID set, or a timestamp such as 2031-04-05 06:07:08+02.");
}

std::optional<Instant> parse_timestamp(std::string_view view) {
  using namespace std::chrono;
  constexpr std::size_t kLongest = 40;
  static const std::regex kForm(
      R"((\d{4})-(\d\d)-(\d\d)(?:[ T]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?)?)"
      R"( ?(?:Z|UTC|([+-])([01]\d)(?::?([0-5]\d))?)?)",
      std::regex::icase);
  const std::string text(view);
  std::smatch match;
  if (text.size() > kLongest || !std::regex_match(text, match, kForm)) return std::nullopt;
  const auto number = [&](int group) { return match[group].matched ? std::stoi(match[group]) : 0; };
  const year_month_day date{year(number(1)), month(number(2)), day(number(3))};
  if (!date.ok()) return std::nullopt;
  const microseconds fraction(std::stoi((match[7].str() + "000000").substr(0, 6)));
  const minutes offset = (hours(number(9)) + minutes(number(10))) * (match[8] == "-" ? -1 : 1);
  return sys_days(date) + hours(number(4)) + minutes(number(5)) + seconds(number(6)) + fraction - offset;
}

// No statement gives a position and its GTID set as of one moment. But a set that is read after one position is
// visible and before another is taken lies between the two, and the few transactions in between can be read.
Checkpoint latest(Connection& connection) {
  constexpr int kAttempts = 30;
  const bool has_gtids = describe(connection).has_gtids;
  const binlog::Position early = binlog_end(connection);
  binlog::GtidSet gtids;
  // MariaDB's set moves as the binlog is written, so it is never behind.
  for (int attempt = 1; connection.flavor() == schema::Flavor::kMySql; ++attempt) {
    try {
      await_visible(connection, early, {});
      break;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kBusy || attempt == kAttempts) throw;
    }
  }
  if (has_gtids) gtids = executed_gtids(connection);
  const binlog::Position late = binlog_end(connection);
  Boundary boundary = walk(connection, early, [&](const Boundary& at) { return at.position >= late; });
  boundary.before.add(gtids);
  return make_checkpoint(connection, boundary);
}

Checkpoint at_position(Connection& connection, std::string_view text, const binlog::Position& position) {
  const std::vector<BinlogFile> files = binlog_files(connection);
  const auto file = std::find_if(files.begin(), files.end(), [&](const auto& it) { return it.name == position.file; });
  if (file == files.end()) {
    throw cannot_start(text, "the server has no such binlog file",
                       "It has " + files.front().name + " to " + files.back().name + ".");
  }
  if (position.offset > file->size) {
    throw cannot_start(text, "the file has only " + std::to_string(file->size) + " bytes", "");
  }
  const Boundary found = walk(connection, {file->name, kFirstEventOffset},
                              [&](const Boundary& boundary) { return boundary.position >= position; });
  if (found.previous_end > position) {
    throw cannot_start(text, "it is inside a transaction",
                       "The next one starts at " + binlog::to_string(found.position) + ".");
  }
  return make_checkpoint(connection, found);
}

Checkpoint at_time(Connection& connection, std::string_view text, Instant instant) {
  using std::chrono::seconds;
  // Allows for two machines' clocks.
  constexpr seconds kSkew{60};
  const auto second = std::chrono::floor<seconds>(instant).time_since_epoch();
  if (second > seconds(to_number(connection.query_value("SELECT UNIX_TIMESTAMP()"))) + kSkew) {
    throw cannot_start(text, "it is in the future", "A timestamp without an offset is taken as UTC.");
  }
  // Only MySQL 8 and later record fractions.
  const bool exact = connection.flavor() == schema::Flavor::kMySql && connection.version() >= 80001;
  const std::int64_t wanted = (exact ? instant.time_since_epoch() : std::chrono::microseconds(second)).count();

  const std::vector<BinlogFile> files = binlog_files(connection);
  const BinlogFile* file =
      last_early_file(connection, files, [&](const Boundary& first) { return seconds(first.format.created) < second; });
  if (file == nullptr) {
    file = &files.front();
    if (!file->name.ends_with(".000001") && seconds(read_format(connection, file->name).created) > second) {
      throw cannot_start(text, "the binlog of that time is purged", "Use earliest to start with what is left.");
    }
  }
  return make_checkpoint(connection, walk(connection, {file->name, kFirstEventOffset}, [&](const Boundary& boundary) {
                           return boundary.next->committed_at >= wanted;
                         }));
}

std::optional<binlog::GtidSet> parse_gtids(std::string_view text) {
  try {
    binlog::GtidSet gtids = binlog::GtidSet::parse(text);
    if (!gtids.empty()) return gtids;
  } catch (const binlog::Error&) {
    // It may be one of the other forms.
  }
  return std::nullopt;
}

Checkpoint find_start(Connection& connection, std::string_view text) {
  if (schema::same_name(text, "latest")) return latest(connection);
  if (schema::same_name(text, "earliest"))
    return make_checkpoint(connection, first_boundary(connection, binlog_files(connection).front()));
  if (const std::optional<Instant> instant = parse_timestamp(text)) return at_time(connection, text, *instant);
  if (const std::optional<binlog::GtidSet> gtids = parse_gtids(text)) {
    const Located located = locate_gtids(connection, *gtids);
    if (!located.checkpoint) throw cannot_start(text, "the server " + located.obstacle, "");
    return *located.checkpoint;
  }
  const std::optional<binlog::Position> position = binlog::parse_position(text);
  if (!position || position->file.find('.') == std::string::npos) throw malformed(text);
  return at_position(connection, text, *position);
}

// RESET MASTER leaves one new file, which is known by its creation time in seconds. A second reset within that second
// would leave a file that looks the same. So wait for that second to pass before taking a position in it.
void outlast_first_second(Connection& connection) {
  constexpr std::chrono::milliseconds kStep{50};
  constexpr int kMostSteps = 24;  // a session's clock can be made to stand still
  const std::vector<BinlogFile> files = binlog_files(connection);
  if (files.size() != 1) return;
  const std::uint64_t created = read_format(connection, files.front().name).created;
  for (int step = 0; step < kMostSteps && to_number(connection.query_value("SELECT UNIX_TIMESTAMP()")) == created;
       ++step) {
    connection.pause(kStep);
  }
}

}  // namespace

Checkpoint resolve_start(Connection& connection, std::string_view text) {
  outlast_first_second(connection);
  const std::uint64_t resets = count_resets(connection);
  Checkpoint checkpoint =
      find_start(connection, boost::algorithm::trim_copy(std::string(text), std::locale::classic()));
  checkpoint.resets = resets;
  // The files do not list the transactions of the backup that the server was made from.
  binlog::GtidSet gtids = binlog::GtidSet::parse(checkpoint.gtid_set);
  gtids.add(purged_gtids(connection));
  checkpoint.gtid_set = gtids.to_string();
  return checkpoint;
}

}  // namespace cdc::source
