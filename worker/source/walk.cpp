// Every supported server opens each transaction with a GTID event, if only an anonymous one, so the boundaries are
// found without reading any statement.
#include "worker/source/walk.h"

#include <algorithm>
#include <variant>

#include "worker/source/dump.h"

namespace cdc::source {
namespace {

using binlog::EventType;

constexpr std::int64_t kMicrosecondsPerSecond = 1000000;

Located locate_on_mariadb(Connection& connection, const binlog::GtidSet& applied, const BinlogFile& file) {
  // A MariaDB GTID stands for all earlier ones in its domain. Another history can reach the same sequence number, so
  // the binlog must contain exactly these GTIDs.
  const Boundary found = walk(connection, {file.name, kFirstEventOffset}, [&](const Boundary& boundary) {
    return boundary.before == applied || !applied.contains(boundary.next->id);
  });
  if (found.before == applied) return {make_checkpoint(connection, found), {}};
  return {{},
          "has no place in its binlog that lies just after " + applied.to_string() + "; the nearest is after \"" +
              found.before.to_string() + "\""};
}

Located locate_on_mysql(Connection& connection, const binlog::GtidSet& applied, const BinlogFile& file) {
  const auto is_anonymous = [](const Boundary& at) { return at.next->id.kind == binlog::GtidId::Kind::kAnonymous; };
  const binlog::GtidSet logged = applied.minus(purged_gtids(connection));
  Boundary found = walk(connection, {file.name, kFirstEventOffset}, [&](const Boundary& boundary) {
    return is_anonymous(boundary) ? boundary.before.contains(logged) : !applied.contains(boundary.next->id);
  });
  if (found.next && is_anonymous(found)) return {{}, "has transactions without a GTID after " + applied.to_string()};
  // Some of `applied` may lie further on. The stream leaves those out.
  found.before.add(applied);
  return {make_checkpoint(connection, found), {}};
}

// The fingerprint of the first event that ends after `offset`.
EventFingerprint fingerprint_at(Connection& connection, const binlog::Position& from, std::uint64_t offset) {
  std::optional<EventFingerprint> found;
  Connection other = connection.another();
  dump_events(other, {from}, [&](const DumpedEvent& event) {
    if (event.end > offset) found = fingerprint(event);
    return !found;
  });
  if (!found)
    throw Error(Error::Kind::kConnectionLost, "the server stopped sending binlog file " + from.file + " early");
  return *found;
}

}  // namespace

Boundary walk(Connection& connection, const binlog::Position& from,
              const std::function<bool(const Boundary&)>& stop_at) {
  Boundary boundary;
  bool stopped = false;
  Connection other = connection.another();
  dump_events(other, {from}, [&](const DumpedEvent& event) {
    const auto parse = [&] { return binlog::parse_event(event.bytes, event.file->format); };
    switch (event.header.type) {
      case EventType::kFormatDescription:
        boundary.position.file = event.file->name;
        boundary.format = event.file->format;
        break;
      case EventType::kPreviousGtids:
      case EventType::kGtidList:
        if (const auto previous = std::get<binlog::PreviousGtids>(parse()); !previous.artificial) {
          boundary.before = previous.set;
        }
        break;
      case EventType::kGtid:
      case EventType::kAnonymousGtid:
      case EventType::kTaggedGtid:
      case EventType::kMariaGtid:
        boundary.position.offset = event.begin;
        boundary.next = std::get<binlog::Gtid>(parse());
        if (boundary.next->committed_at == 0)
          boundary.next->committed_at = event.header.timestamp * kMicrosecondsPerSecond;
        stopped = stop_at(boundary);
        if (stopped) return false;
        boundary.before.add(boundary.next->id);
        break;
      case EventType::kRotate:
      case EventType::kStop:
      case EventType::kHeartbeat:
      case EventType::kHeartbeatV2:
      case EventType::kBinlogCheckpoint:
      case EventType::kStartEncryption:
        break;
      default:
        boundary.previous_end.file = event.file->name;
        boundary.previous_end.offset = event.end;
    }
    boundary.position.offset = event.end;
    return true;
  });
  if (!stopped) boundary.next.reset();
  return boundary;
}

Boundary first_boundary(Connection& connection, const BinlogFile& file) {
  return walk(connection, {file.name, kFirstEventOffset}, [](const Boundary&) { return true; });
}

binlog::Format read_format(Connection& connection, const std::string& file) {
  binlog::Format format;
  Connection other = connection.another();
  dump_events(other, {{file, kFirstEventOffset}}, [&](const DumpedEvent& event) {
    format = event.file->format;
    return false;
  });
  return format;
}

bool has_fingerprint(Connection& connection, const std::string& file, const EventFingerprint& wanted) {
  try {
    return fingerprint_at(connection, {file, wanted.offset}, wanted.offset) == wanted;
  } catch (const Error&) {
    // An offset inside an event fails as a broken connection does. Reading up to it tells the two apart.
    return fingerprint_at(connection, {file, kFirstEventOffset}, wanted.offset) == wanted;
  }
}

const BinlogFile* last_early_file(Connection& connection, std::span<const BinlogFile> files,
                                  const std::function<bool(const Boundary&)>& is_early) {
  const auto late = std::partition_point(
      files.begin(), files.end(), [&](const BinlogFile& file) { return is_early(first_boundary(connection, file)); });
  return late == files.begin() ? nullptr : &*(late - 1);
}

Checkpoint make_checkpoint(const Connection& connection, const Boundary& boundary) {
  return {boundary.position,       boundary.before.to_string(), connection.identity(),
          boundary.format.created, boundary.format.server_id,   {}};
}

binlog::GtidSet executed_gtids(Connection& connection) {
  const bool mariadb = connection.flavor() == schema::Flavor::kMariaDb;
  return binlog::GtidSet::parse(
      connection.query_value(mariadb ? "SELECT @@global.gtid_binlog_pos" : "SELECT @@global.gtid_executed")
          .value_or(""));
}

binlog::GtidSet purged_gtids(Connection& connection) {
  if (connection.flavor() == schema::Flavor::kMariaDb) return {};
  return binlog::GtidSet::parse(connection.query_value("SELECT @@global.gtid_purged").value_or(""));
}

Located locate_gtids(Connection& connection, const binlog::GtidSet& applied) {
  if (applied.flavor() != connection.flavor()) return {{}, "has GTIDs of another kind than " + applied.to_string()};
  if (!describe(connection).has_gtids) return {{}, "does not have gtid_mode = ON"};
  const binlog::GtidSet lacking = applied.minus(executed_gtids(connection));
  if (!lacking.empty()) return {{}, "lacks transaction " + lacking.to_string()};
  const binlog::GtidSet lost = purged_gtids(connection).minus(applied);
  if (!lost.empty()) return {{}, "does not have transaction " + lost.to_string() + " in its binlog"};

  const std::vector<BinlogFile> files = binlog_files(connection);
  const BinlogFile* file =
      last_early_file(connection, files, [&](const Boundary& first) { return applied.contains(first.before); });
  if (file == nullptr) return {{}, "has purged the transactions that follow " + applied.to_string()};
  return connection.flavor() == schema::Flavor::kMariaDb ? locate_on_mariadb(connection, applied, *file)
                                                         : locate_on_mysql(connection, applied, *file);
}

}  // namespace cdc::source
