// An error that is not listed counts as the table's fault. If that is wrong, the user sees it at once and resync
// recovers, whereas a wrong retry could go on unnoticed.
#include "worker/sync/read_errors.h"

namespace cdc::sync {

ReadFault classify(const source::Error& error) {
  if (error.kind() == source::Error::Kind::kConnectionLost ||
      dynamic_cast<const source::ConnectError*>(&error) != nullptr) {
    return ReadFault::kSource;
  }
  if (error.kind() == source::Error::Kind::kBusy) return ReadFault::kTransient;
  switch (error.code()) {
    case 1227:  // a global privilege is missing
    case 1381:  // the binlog is off
    case 1820:  // the password has expired
      return ReadFault::kSource;
    case 3:     // a temporary file cannot be written
    case 5:     // out of memory
    case 1021:  // the disk is full
    case 1037:  // out of memory
    case 1041:  // out of resources
    case 1047:  // the Galera node is not ready
    case 1226:  // the account's hourly limit is used up
    case 1637:  // too many transactions
    case 1969:  // a time limit that someone else has set, on MariaDB
    case 3024:  // and on MySQL
      return ReadFault::kTransient;
    default:
      return ReadFault::kTable;
  }
}

void throw_unreadable(const catalog::Mapping& mapping) {
  pg::Error error = pg::current_error();
  error.message = "could not read " + schema::display(mapping.table) + " from the source: " + error.message;
  if (error.hint.empty()) error.hint = "Remove the cause on MySQL.";
  error.hint += " Then run mysql_cdc.resync on the target.";
  throw UnreadableTable(std::move(error), mapping);
}

}  // namespace cdc::sync
