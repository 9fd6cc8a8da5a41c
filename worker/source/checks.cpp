// The checks are independent, so that one call lists all that must be fixed. None needs a privilege beyond SELECT,
// REPLICATION SLAVE and REPLICATION CLIENT.
#include "worker/source/checks.h"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <map>
#include <set>

#include "worker/source/continuity.h"
#include "worker/source/server.h"
#include "worker/source/walk.h"

namespace cdc::source {
namespace {

using Status = Finding::Status;

constexpr std::uint64_t kDay = 86400;

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items;
  if (!text.empty()) boost::split(items, text, [](char c) { return c == ','; });
  return items;
}

class Checks {
 public:
  Checks(const Subject& subject, Connection& connection, std::vector<Finding>& findings)
      : subject_(subject), connection_(connection), findings_(findings) {}

  void run() {
    if (!check("connection", &Checks::identify)) return;
    check("tls", &Checks::tls);
    const bool has_binlog = check("log_bin", &Checks::log_bin);
    check("binlog_format", &Checks::binlog_format);
    check("binlog_row_image", &Checks::row_image);
    check("select_privilege", &Checks::select_privilege);
    check("server_id", &Checks::server_id);
    check("log_replica_updates", &Checks::replica_updates);
    if (!has_binlog) return;
    const bool lists = check("replication_client_privilege", &Checks::client_privilege);
    const bool dumps = check("replication_slave_privilege", &Checks::slave_privilege);
    if (lists) check("binlog_filters", &Checks::filters);
    if (lists && dumps && check("position", &Checks::position)) check("retention", &Checks::retention);
  }

 private:
  // Whether it found no error.
  bool check(const char* name, void (Checks::*body)()) {
    if (!connection_.is_open()) return false;
    name_ = name;
    try {
      (this->*body)();
    } catch (const Error& error) {
      report(Status::kError, error.what(), error.hint());
    }
    return findings_.back().status != Status::kError;
  }

  void report(Status status, std::string detail, std::string fix = {}) {
    findings_.push_back({name_, status, std::move(detail), std::move(fix)});
  }

  bool mariadb() const { return server_.flavor == schema::Flavor::kMariaDb; }

  std::string set_global(const std::string& name, const std::string& value) const {
    if (!mariadb() && server_.version >= 80000) return "Run on MySQL: SET PERSIST " + name + " = " + value + ";";
    return "Run on MySQL: SET GLOBAL " + name + " = " + value + "; and put " + name + " = " + value +
           " into its option file.";
  }

  void identify() {
    server_ = describe(connection_);
    for (const Row& row :
         connection_.query("SHOW GLOBAL VARIABLES WHERE variable_name IN ('log_slave_updates', 'log_replica_updates', "
                           "'expire_logs_days', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge')")) {
      variables_[row.at(0).value_or("")] = row.at(1).value_or("");
    }
    report(Status::kOk,
           "connected to " + server_.version_text + " at " + address(subject_.options) + " as " + account(connection_));
  }

  void tls() {
    const Options& options = subject_.options;
    const bool local =
        !options.socket.empty() || options.host == "localhost" || options.host == "127.0.0.1" || options.host == "::1";
    if (!connection_.tls_cipher().empty()) {
      report(Status::kOk, "encrypted with " + connection_.tls_cipher() +
                              (options.ssl_mode >= SslMode::kVerifyCa ? "" : "; the certificate is not verified"));
    } else if (local) {
      report(Status::kOk, "not encrypted, on a connection that does not leave this machine");
    } else {
      report(Status::kWarning, "rows cross the network unencrypted",
             "Set ssl_cert and ssl_key on MySQL, and add ssl_mode=verify_identity&ssl_ca=FILE to the source's URL.");
    }
  }

  void log_bin() {
    if (!server_.log_bin) throw binlog_is_off();
    require_binlog_files(connection_);
    report(Status::kOk, server_.has_gtids ? "the binlog is on, with GTIDs"
                                          : "the binlog is on; without gtid_mode = ON, a failover needs a resync");
  }

  void binlog_format() {
    if (server_.binlog_format == "ROW") return report(Status::kOk, "ROW");
    report(Status::kError, "binlog_format is " + server_.binlog_format + ", so writes can be logged without their rows",
           set_global("binlog_format", "'ROW'") + " Then reconnect the applications that write.");
  }

  void row_image() {
    if (server_.row_image.starts_with("FULL")) return report(Status::kOk, server_.row_image);
    report(Status::kWarning,
           "binlog_row_image is " + server_.row_image + ", so some rows must be read again from the source",
           set_global("binlog_row_image", "'FULL'"));
  }

  void select_privilege() {
    bool all = true;
    for (const schema::TableName& table : subject_.tables) {
      try {
        // A grant on any column passes. If a mapped one is missing, the table fails at its copy and names it.
        connection_.query("SELECT 1 FROM " + schema::quote(table) + " LIMIT 0");
      } catch (const Error& error) {
        if (error.kind() == Error::Kind::kConnectionLost) throw;
        if (error.kind() != Error::Kind::kDenied) continue;
        all = false;
        report(Status::kError, "the MySQL account may not read table " + schema::display(table),
               "Run on MySQL: GRANT SELECT ON " + schema::quote(table) + " TO " + account(connection_) + ";");
      }
    }
    if (all) report(Status::kOk, "the account may read every mapped table");
  }

  void client_privilege() { report(Status::kOk, "the binlog ends at " + binlog::to_string(binlog_end(connection_))); }

  void slave_privilege() {
    // With no name, the server takes its first file.
    try_dump(connection_, {"", 4});
    report(Status::kOk, "the account may read the binlog");
  }

  // Empty where the account may not ask.
  Rows query_if_allowed(std::string_view sql) {
    try {
      return connection_.query(sql);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kDenied) throw;
      return {};
    }
  }

  bool says_replica() const { return !mariadb() && server_.version >= 80022; }

  void server_id() {
    if (server_.server_id == 0)
      return report(Status::kError, "the server's server_id is 0", set_global("server_id", "1"));
    const std::string id = std::to_string(subject_.server_id);
    std::string clash = subject_.clash;
    if (server_.server_id == subject_.server_id) clash = "the server itself has the same";
    for (const Row& replica : query_if_allowed(says_replica() ? "SHOW REPLICAS" : "SHOW SLAVE HOSTS")) {
      if (replica.at(0) == id) clash = "one of the server's replicas has the same";
    }
    if (clash.empty()) return report(Status::kOk, "no other reader of the binlog is known to use " + id);
    const std::uint32_t other = random_server_id();
    report(Status::kError, "the source's server_id is " + id + ", and " + clash,
           "SELECT mysql_cdc.alter_source(" + subject_.call_name + ", server_id => " + std::to_string(other) + ");");
  }

  bool is_replica() {
    if (!mariadb()) return !query_if_allowed(says_replica() ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS").empty();
    // On MariaDB the replica's status needs a privilege of its own, but this counter needs none.
    const Rows running = connection_.query("SHOW GLOBAL STATUS LIKE 'Slaves_running'");
    return !running.empty() && running.front().at(1) != "0";
  }

  void replica_updates() {
    const std::string name = variables_.contains("log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
    if (variables_[name] == "ON") return report(Status::kOk, "changes that the server replicates are in its binlog");
    if (!is_replica()) return report(Status::kOk, "the server is not a replica");
    report(Status::kError, "the server is a replica, and leaves the changes that it replicates out of its binlog",
           "Put " + name + " = ON into its option file and restart it. Then run mysql_cdc.resync on each target.");
  }

  void filters() {
    const Row status = binlog_status(connection_);
    const std::vector<std::string> only = split_list(status.at(2).value_or(""));
    const std::vector<std::string> ignored = split_list(status.at(3).value_or(""));
    if (only.empty() && ignored.empty()) return report(Status::kOk, "every database is logged");

    std::set<std::string> left_out;
    for (const schema::TableName& table : subject_.tables) {
      const auto lists = [&](const auto& names) { return std::count(names.begin(), names.end(), table.database) > 0; };
      if (only.empty() ? lists(ignored) : !lists(only)) left_out.insert(table.database);
    }
    const std::string option = only.empty() ? "binlog_ignore_db" : "binlog_do_db";
    for (const std::string& database : left_out) {
      report(Status::kError, option + " leaves database " + schema::quote(database) + " out of the binlog",
             (only.empty() ? "Remove " : "Add ") + option + " = " + database + (only.empty() ? " from" : " to") +
                 " the server's option file and restart it. Then run mysql_cdc.resync on that database's targets.");
    }
    if (!left_out.empty()) return;
    report(
        Status::kWarning,
        option + " is set, so a TRUNCATE or schema change is not logged if its session's default database is left out",
        "Remove " + option + " from the server's option file and restart it.");
  }

  void position() {
    const Continuity found = continuity(connection_, subject_.checkpoint);
    switch (found.kind) {
      case Continuity::Kind::kContinues:
        return report(Status::kOk, "the server has its binlog from " + binlog::to_string(found.checkpoint.position));
      case Continuity::Kind::kFailover:
        return report(Status::kOk, found.reason);
      case Continuity::Kind::kPurged:
        return report(Status::kWarning, found.reason + "; every table will resync",
                      "SELECT mysql_cdc.resume(" + subject_.call_name + ");");
      case Continuity::Kind::kBroken:
        return report(Status::kError, found.reason,
                      "If this is the right server, make the targets equal to it: SELECT mysql_cdc.resume(" +
                          subject_.call_name + ", new_server => true);");
    }
  }

  // How long the server keeps binlog files; 0 means for ever.
  std::uint64_t retention_seconds() {
    if (variables_["binlog_expire_logs_auto_purge"] == "OFF") return 0;
    const auto number = [&](const char* name) { return std::strtoull(variables_[name].c_str(), nullptr, 10); };
    const std::uint64_t seconds = number("binlog_expire_logs_seconds");
    return seconds != 0 ? seconds : number("expire_logs_days") * kDay;
  }

  // Retention counts from when a file was closed, which is when the next one was created.
  std::uint64_t age_of_position() {
    const std::vector<BinlogFile> files = binlog_files(connection_);
    const auto next = std::find_if(files.begin(), files.end(), [&](const BinlogFile& file) {
      return binlog::Position{file.name, 0} > subject_.checkpoint.position;
    });
    if (next == files.end() || subject_.checkpoint.server != server_.identity) return 0;
    const std::uint64_t closed = read_format(connection_, next->name).created;
    return std::max(to_number(connection_.query_value("SELECT UNIX_TIMESTAMP()")), closed) - closed;
  }

  void retention() {
    const std::uint64_t kept = retention_seconds();
    if (kept == 0) return report(Status::kOk, "binlog files do not expire");
    const std::uint64_t age = age_of_position();
    const std::string detail = "binlog files are kept for " + std::to_string(kept) +
                               " seconds, and the one being read has used up " + std::to_string(age) + " of them";
    if (kept >= kDay && age <= kept / 2) return report(Status::kOk, detail);
    const std::uint64_t days = std::max<std::uint64_t>(7, 2 * kept / kDay);
    const bool in_seconds = server_.version >= (mariadb() ? 100601 : 80001);
    report(Status::kWarning, detail + "; if it expires, every table resyncs",
           in_seconds ? set_global("binlog_expire_logs_seconds", std::to_string(days * kDay))
                      : set_global("expire_logs_days", std::to_string(days)));
  }

  const Subject& subject_;
  Connection& connection_;
  std::vector<Finding>& findings_;
  std::string name_;
  Server server_;
  std::map<std::string, std::string> variables_;
};

}  // namespace

std::vector<Finding> check_server(const Subject& subject, const Cancel& cancel) {
  std::vector<Finding> findings;
  try {
    Connection connection(subject.options, cancel);
    Checks(subject, connection, findings).run();
  } catch (const Error& error) {
    findings.push_back({is_tls_error(error) ? "tls" : "connection", Status::kError, error.what(), error.hint()});
  }
  return findings;
}

}  // namespace cdc::source
