// Classifies the errors of reading a table's rows from the source. A fault of one table must not stop the others, and a
// transient one must not fail a mapping.
#pragma once

#include <utility>

#include "worker/catalog/mappings.h"
#include "worker/pg/error.h"
#include "worker/source/error.h"

namespace cdc::sync {

enum class ReadFault {
  kSource,     // of the connection or the account: the source retries as a whole
  kTransient,  // a lock, or a shortage on the server: this table waits, and the others go on
  kTable,      // such as a revoked privilege or a corrupt table, unless DDL that is still to be replayed explains it
};
ReadFault classify(const source::Error& error);

// Fails its mapping whatever on_error says, since no retry can help.
struct UnreadableTable : pg::Error {
  UnreadableTable(pg::Error error, catalog::Mapping of) : pg::Error(std::move(error)), mapping(std::move(of)) {}
  catalog::Mapping mapping;
};

// Call it in a catch block. Rethrows the current exception as an UnreadableTable.
[[noreturn]] void throw_unreadable(const catalog::Mapping& mapping);

}  // namespace cdc::sync
