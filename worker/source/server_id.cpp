// MySQL ends a binlog dump when another one starts with the same server id. That is wanted for our own earlier dump,
// which may hang on a dead connection. But a physical backup or a promoted standby has the configuration of the
// original, and nothing in the data directory tells whether the original still runs. So the MySQL server is asked: each
// dump holds two named locks, one for its id and one for the cluster that it serves, and another cluster's dump is
// never displaced.
#include "worker/source/server_id.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <functional>
#include <string>

namespace cdc::source {
namespace {

// Differs between any two clusters that run at the same time, even clones of one disk, and stays the same when
// PostgreSQL restarts. Every PostgreSQL process has the data directory as its working directory.
std::string cluster_key() {
  std::array<char, 256> host{};
  if (gethostname(host.data(), host.size() - 1) != 0) host = {};
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  struct stat directory {};
  if (stat(".", &directory) != 0) directory = {};
  return std::to_string(std::hash<std::string>()(std::string(host.data()) + " " + boot + " " +
                                                 std::to_string(directory.st_dev) + " " +
                                                 std::to_string(directory.st_ino)));
}

std::uint32_t spare_id(const std::string& cluster, std::uint32_t configured) {
  constexpr std::uint32_t kLeast = 1U << 30;  // far from the ids that people choose
  return kLeast + std::hash<std::string>()(cluster + " " + std::to_string(configured)) % kLeast;
}

// A lock has one holder, so its name ends in the id of the holder's connection.
class NamedLock {
 public:
  explicit NamedLock(const std::string& subject) : prefix_(literal("mysql_cdc " + subject + " ")) {}
  void take(Connection& connection) const { connection.query("DO GET_LOCK(" + name("CONNECTION_ID()") + ", 0)"); }
  void release(Connection& connection) const { connection.query("DO RELEASE_LOCK(" + name("CONNECTION_ID()") + ")"); }
  // A condition on a row of the process list.
  std::string is_held() const { return "(id <=> IS_USED_LOCK(" + name("id") + "))"; }

 private:
  std::string name(const std::string& holder) const { return "CONCAT(" + prefix_ + ", " + holder + ")"; }
  std::string prefix_;
};

NamedLock id_lock(std::uint32_t id) { return NamedLock("dump " + std::to_string(id)); }

Rows connections_where(Connection& connection, const std::string& condition) {
  return connection.query("SELECT id FROM information_schema.processlist WHERE " + condition);
}

// MariaDB starts a dump only once the last one with that id has ended, and does not end one that is blocked in a write.
void kill_blocked_dumps(Connection& connection, std::uint32_t id) {
  for (const Row& row : connections_where(
           connection, "command = 'Binlog Dump' AND state = 'Writing to net' AND " + id_lock(id).is_held())) {
    connection.query("KILL CONNECTION " + std::to_string(to_number(row.at(0))));
  }
}

}  // namespace

std::uint32_t claim_server_id(Connection& connection, std::uint32_t configured) {
  const std::string cluster = cluster_key();
  std::uint32_t id = spare_id(cluster, configured);
  try {
    // Locking comes before looking, so of two clusters that start at once at least one sees the other.
    const NamedLock ours("cluster " + cluster);
    ours.take(connection);
    id_lock(configured).take(connection);
    if (connections_where(connection, id_lock(configured).is_held() + " AND NOT " + ours.is_held()).empty()) {
      id = configured;
    } else {
      id_lock(configured).release(connection);
      id_lock(id).take(connection);
    }
    if (connection.flavor() == schema::Flavor::kMariaDb) kill_blocked_dumps(connection, id);
  } catch (const Error& error) {
    // The dump to be killed may have ended meanwhile. Galera may refuse named locks, and then the spare id is safe.
    if (error.kind() == Error::Kind::kConnectionLost) throw;
  }
  return id;
}

}  // namespace cdc::source
