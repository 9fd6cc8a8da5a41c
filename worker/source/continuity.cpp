// When the evidence is unclear, the answer is kBroken. kPurged resyncs every target from this server, which would empty
// them if it were the wrong one.
#include "worker/source/continuity.h"

#include <algorithm>

#include "worker/source/fence.h"
#include "worker/source/server.h"
#include "worker/source/start.h"
#include "worker/source/walk.h"

namespace cdc::source {
namespace {

using Kind = Continuity::Kind;

Continuity broken(std::string reason) { return {Kind::kBroken, {}, std::move(reason)}; }

std::string_view stem(std::string_view file) { return file.substr(0, file.rfind('.')); }

// Why the listed file is not the one of the checkpoint; empty if it is.
std::string difference(Connection& connection, const Checkpoint& stored, const BinlogFile& file) {
  const binlog::Format format = read_format(connection, file.name);
  if (stored.file_created != 0 &&
      (format.created != stored.file_created || format.server_id != stored.file_server_id)) {
    return "its binlog file " + file.name + " is another one of the same name";
  }
  if (file.size < stored.position.offset) {
    return "its binlog file " + file.name + " ends at " + std::to_string(file.size) + ", before the stored position " +
           std::to_string(stored.position.offset);
  }
  if (stored.last_commit.offset != 0 && !has_fingerprint(connection, file.name, stored.last_commit)) {
    return "its binlog file " + file.name + " has other events before the stored position " +
           std::to_string(stored.position.offset);
  }
  return {};
}

Continuity after_purge(Connection& connection, const Checkpoint& stored, const binlog::GtidSet& applied,
                       const BinlogFile& oldest) {
  if (stem(oldest.name) != stem(stored.position.file) || binlog::Position{oldest.name, 0} < stored.position ||
      read_format(connection, oldest.name).created < stored.file_created) {
    return broken("the server was reset or restored: it has no binlog file " + stored.position.file +
                  ", and its oldest is " + oldest.name);
  }
  // The files that are gone may have held nothing new.
  if (!applied.empty()) {
    if (const Located located = locate_gtids(connection, applied); located.checkpoint) {
      return {Kind::kContinues, *located.checkpoint, {}};
    }
  }
  return {Kind::kPurged, resolve_start(connection, "latest"),
          "binlog file " + stored.position.file + " was purged before it was read to its end; the oldest is now " +
              oldest.name};
}

Continuity on_same_server(Connection& connection, const Checkpoint& stored, const binlog::GtidSet& applied,
                          const BinlogFile* file, const BinlogFile& oldest) {
  const std::string why = file == nullptr ? "" : difference(connection, stored, *file);
  if (!why.empty()) return broken("the server was reset or restored: " + why);

  // MySQL counts a transaction as executed a moment after it has sent it.
  binlog::GtidSet known = executed_gtids(connection);
  if (!known.contains(applied) && connection.flavor() == schema::Flavor::kMySql) {
    known.add(owned_gtids(connection));
    known.add(executed_gtids(connection));
  }
  // MariaDB's sequence numbers may go back within one binlog, so there a matching file outweighs them.
  const bool numbers_count = file == nullptr || connection.flavor() == schema::Flavor::kMySql;
  if (numbers_count && !known.contains(applied)) {
    return broken("the server was reset or restored: it lacks transaction " + applied.minus(known).to_string());
  }
  if (file == nullptr) return after_purge(connection, stored, applied, oldest);
  return {Kind::kContinues, stored, {}};
}

// MariaDB's identity changes with its port or network card, as when a container is made anew.
bool has_moved(Connection& connection, const Checkpoint& stored, const binlog::GtidSet& applied,
               const BinlogFile* file) {
  if (file == nullptr || stored.file_created == 0 || !difference(connection, stored, *file).empty()) return false;
  const std::optional<std::string> there = connection.query_value("SELECT BINLOG_GTID_POS(" + literal(file->name) +
                                                                  ", " + std::to_string(stored.position.offset) + ")");
  return there && binlog::GtidSet::parse(*there) == applied;
}

Continuity on_another_server(Connection& connection, const Checkpoint& stored, const binlog::GtidSet& applied,
                             const BinlogFile* file) {
  const std::string other = "this is another server (" + connection.identity() + ", not " + stored.server + ")";
  if (applied.empty()) return broken(other + ", and the stored position has no GTIDs to find in its binlog");

  // Unrelated MariaDB servers with one server_id make the same GTIDs. A replica never has the id of its primary.
  if (connection.flavor() == schema::Flavor::kMariaDb && describe(connection).server_id == stored.file_server_id) {
    if (!has_moved(connection, stored, applied, file)) return broken(other + " with the same server_id");
    Checkpoint moved = stored;
    moved.server = connection.identity();
    return {Kind::kContinues, moved, {}};
  }
  const Located located = locate_gtids(connection, applied);
  if (!located.checkpoint) return broken(other + ", and it " + located.obstacle);
  return {Kind::kFailover, *located.checkpoint,
          "server " + connection.identity() + " has taken over from " + stored.server + "; going on at " +
              binlog::to_string(located.checkpoint->position)};
}

// A reset that bears the time of the file's creation makes a file with the same name and the same header. If no
// transaction has been read from the old one, only the server's count of RESET statements tells the two apart. It
// counts RESET REPLICA too, so this is a reason to resync, and none to stop.
bool may_have_been_reset(const Checkpoint& stored, const BinlogFile& oldest, std::uint64_t resets) {
  return stored.last_commit.offset == 0 && stored.position.file == oldest.name &&
         resets > stored.resets.value_or(resets);
}

}  // namespace

Continuity continuity(Connection& connection, const Checkpoint& stored) {
  const std::uint64_t resets = count_resets(connection);
  const binlog::GtidSet applied = binlog::GtidSet::parse(stored.gtid_set);
  const std::vector<BinlogFile> files = binlog_files(connection);
  const auto found =
      std::find_if(files.begin(), files.end(), [&](const BinlogFile& it) { return it.name == stored.position.file; });
  const BinlogFile* file = found == files.end() ? nullptr : &*found;
  const bool is_same_server = connection.identity() == stored.server;
  Continuity result = is_same_server ? on_same_server(connection, stored, applied, file, files.front())
                                     : on_another_server(connection, stored, applied, file);
  if (is_same_server && result.kind == Kind::kContinues && may_have_been_reset(stored, files.front(), resets)) {
    return {Kind::kPurged, resolve_start(connection, "latest"),
            "the server has run a RESET statement, which may have replaced binlog file " + stored.position.file};
  }
  result.checkpoint.resets = resets;
  return result;
}

}  // namespace cdc::source
