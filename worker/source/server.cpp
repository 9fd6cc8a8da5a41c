// Facts about a server. Finding a place in its binlog is in start.cpp and continuity.cpp.
#include "worker/source/server.h"

#include <random>
#include "worker/source/dump.h"

namespace cdc::source {
namespace {

Error missing_privilege(Connection& connection, const std::string& privilege, unsigned code) {
  return {Error::Kind::kDenied, "the MySQL account lacks the " + privilege + " privilege",
          "Run on MySQL: GRANT " + privilege + " ON *.* TO " + account(connection) + ";", code};
}

Rows query_binlog(Connection& connection, std::string_view sql) {
  constexpr unsigned kNoBinlog = 1381;
  try {
    Rows rows = connection.query(sql);
    if (rows.empty()) throw binlog_is_off();
    return rows;
  } catch (const Error& error) {
    if (error.code() == kNoBinlog) throw binlog_is_off();
    if (error.kind() == Error::Kind::kDenied) throw missing_privilege(connection, "REPLICATION CLIENT", error.code());
    throw;
  }
}

}  // namespace

Error binlog_is_off() {
  return {Error::Kind::kUnusable, "the MySQL server writes no binlog",
          "Put log_bin, binlog_format = ROW and a server_id into the [mysqld] section of its option file, and restart "
          "it."};
}

Server describe(Connection& connection) {
  const bool mariadb = connection.flavor() == schema::Flavor::kMariaDb;
  const Row row =
      connection
          .query(std::string("SELECT VERSION(), @@global.server_id, @@global.log_bin + 0, "
                             "@@global.binlog_format, @@global.binlog_row_image, @@lower_case_table_names, ") +
                 (mariadb ? "'ON'" : "@@global.gtid_mode"))
          .at(0);
  Server server;
  server.flavor = connection.flavor();
  server.version = connection.version();
  server.identity = connection.identity();
  server.version_text = row.at(0).value_or("");
  server.server_id = static_cast<std::uint32_t>(to_number(row.at(1)));
  server.log_bin = row.at(2) == "1";
  server.binlog_format = row.at(3).value_or("");
  server.row_image = row.at(4).value_or("");
  server.lower_case_table_names = static_cast<int>(to_number(row.at(5)));
  server.has_gtids = row.at(6) == "ON";
  server.dialect.flavor = server.flavor;
  server.dialect.version = server.version;
  server.dialect.lower_case_table_names = server.lower_case_table_names != 0;
  return server;
}

std::optional<std::string> global_variable(Connection& connection, std::string_view name) {
  const Rows rows = connection.query("SHOW GLOBAL VARIABLES WHERE variable_name = " + literal(name));
  return rows.empty() ? std::nullopt : std::optional(rows.front().at(1).value_or(""));
}

std::uint64_t count_resets(Connection& connection) {
  const Rows rows = connection.query("SHOW GLOBAL STATUS LIKE 'Com_reset'");
  return rows.empty() ? 0 : to_number(rows.front().at(1));
}

void require_binlog_files(Connection& connection) {
  if (connection.flavor() != schema::Flavor::kMariaDb) return;
  const std::string engine = global_variable(connection, "binlog_storage_engine").value_or("");
  if (engine.empty()) return;
  throw Error(Error::Kind::kUnusable,
              "the MariaDB server keeps its binlog in " + engine + " (binlog_storage_engine), which is not supported",
              "Remove binlog_storage_engine from its option file and restart it, or use a replica with an ordinary "
              "binlog and log_slave_updates as the source.");
}

std::uint32_t random_server_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint32_t>(1U << 24, INT32_MAX)(device);
}

std::string account(Connection& connection) {
  const std::string name = connection.query_value("SELECT CURRENT_USER()").value_or("");
  const std::size_t at = name.rfind('@');
  return literal(name.substr(0, at)) + "@" + literal(name.substr(at + 1));
}

void try_dump(Connection& connection, const binlog::Position& from) {
  Connection other = connection.another();
  try {
    dump_events(other, {from}, [](const DumpedEvent&) { return false; });
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kDenied) throw missing_privilege(connection, "REPLICATION SLAVE", error.code());
    throw;
  }
}

Server require_usable(Connection& connection) {
  Server server = describe(connection);
  if (!server.log_bin) throw binlog_is_off();
  require_binlog_files(connection);
  if (server.binlog_format != "ROW") {
    throw Error(Error::Kind::kUnusable, "the MySQL server's binlog_format is " + server.binlog_format + ", not ROW",
                "Run on MySQL: SET GLOBAL binlog_format = 'ROW'; put binlog_format = ROW into its option file too, "
                "and reconnect the applications that write.");
  }
  if (server.server_id == 0) {
    throw Error(Error::Kind::kUnusable, "the MySQL server's server_id is 0, so it serves no binlog",
                "Run on MySQL: SET GLOBAL server_id = 1; and put it into its option file too.");
  }
  try_dump(connection, binlog_end(connection));
  return server;
}

Row binlog_status(Connection& connection) {
  const bool renamed = connection.flavor() == schema::Flavor::kMySql && connection.version() >= 80200;
  return query_binlog(connection, renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS").front();
}

binlog::Position binlog_end(Connection& connection) {
  const Row row = binlog_status(connection);
  return {row.at(0).value_or(""), to_number(row.at(1))};
}

std::vector<BinlogFile> binlog_files(Connection& connection) {
  std::vector<BinlogFile> files;
  for (const Row& row : query_binlog(connection, "SHOW BINARY LOGS")) {
    files.push_back({row.at(0).value_or(""), to_number(row.at(1))});
  }
  return files;
}

std::uint64_t bytes_between(std::span<const BinlogFile> files, const binlog::Position& from,
                            const binlog::Position& to) {
  if (to <= from) return 0;
  std::uint64_t bytes = 0;
  for (const BinlogFile& file : files) {
    const binlog::Position start{file.name, 0};
    if ((start < from && file.name != from.file) || start > to) continue;
    const std::uint64_t begin = file.name == from.file ? from.offset : 0;
    const std::uint64_t end = file.name == to.file ? to.offset : file.size;
    if (end > begin) bytes += end - begin;
  }
  return bytes;
}

}  // namespace cdc::source
