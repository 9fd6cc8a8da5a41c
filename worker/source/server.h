// What a server is, whether it can be a source, and where its binlog stands.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/binlog/position.h"
#include "worker/schema/statement.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"

namespace cdc::source {

struct Server {
  schema::Flavor flavor = schema::Flavor::kMySql;
  std::uint32_t version = 0;  // 80402 for 8.4.2
  std::string version_text;
  std::string identity;  // as in Checkpoint::server
  std::uint32_t server_id = 0;
  bool log_bin = false;
  std::string binlog_format;  // upper case, as the next
  std::string row_image;
  bool has_gtids = false;  // every new transaction gets one
  int lower_case_table_names = 0;
  schema::Dialect dialect;
};
Server describe(Connection& connection);

std::optional<std::string> global_variable(Connection& connection, std::string_view name);  // nothing if there is none

// RESET statements of any kind since the server started.
std::uint64_t count_resets(Connection& connection);

// A large number, which is unlikely to clash with the ids that people give their servers.
std::uint32_t random_server_id();

std::string account(Connection& connection);  // 'user'@'host', as GRANT takes it

// Throws if the account may not read the binlog.
void try_dump(Connection& connection, const binlog::Position& from);

// Throws, with the fix as the hint, unless the server and the account can serve a binlog of rows.
Server require_usable(Connection& connection);

Error binlog_is_off();
// Throws if the binlog is kept in a storage engine, from which it cannot be read by file and position.
void require_binlog_files(Connection& connection);

Row binlog_status(Connection& connection);  // file, offset, binlog_do_db, binlog_ignore_db

// A position after every transaction that has committed. One before it may not be visible to SELECT yet; see fence.h.
binlog::Position binlog_end(Connection& connection);

struct BinlogFile {
  std::string name;
  std::uint64_t size = 0;
};
std::vector<BinlogFile> binlog_files(Connection& connection);  // oldest first
// Counts only the files listed; 0 unless `from` is before `to`.
std::uint64_t bytes_between(std::span<const BinlogFile> files, const binlog::Position& from,
                            const binlog::Position& to);

}  // namespace cdc::source
