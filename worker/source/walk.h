// Goes through a binlog transaction by transaction, on a connection of its own, to find a place in it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "worker/binlog/event.h"
#include "worker/binlog/gtid.h"
#include "worker/source/checkpoint.h"
#include "worker/source/connection.h"
#include "worker/source/server.h"

namespace cdc::source {

// The start of a transaction, or the binlog's end.
struct Boundary {
  binlog::Position position;
  binlog::Format format;
  binlog::GtidSet before;            // complete only if the walk began at the start of a file
  binlog::Position previous_end;     // of the last transaction that the walk has passed, if any
  std::optional<binlog::Gtid> next;  // its committed_at is always set; none at the end
};

// The first boundary that `stop_at` accepts, or else the end.
Boundary walk(Connection& connection, const binlog::Position& from,
              const std::function<bool(const Boundary&)>& stop_at);

// The first boundary from the start of a file on; it is in a later file if this one has no transaction.
Boundary first_boundary(Connection& connection, const BinlogFile& file);

binlog::Format read_format(Connection& connection, const std::string& file);

// Whether the file, which must reach past the fingerprint's offset, has that same event there.
bool has_fingerprint(Connection& connection, const std::string& file, const EventFingerprint& wanted);

// Binary search: the last file whose first boundary satisfies `is_early`, or null. The files that do must all come
// before those that do not.
const BinlogFile* last_early_file(Connection& connection, std::span<const BinlogFile> files,
                                  const std::function<bool(const Boundary&)>& is_early);

Checkpoint make_checkpoint(const Connection& connection, const Boundary& boundary);

// All that the server has committed, in its binlog or not.
binlog::GtidSet executed_gtids(Connection& connection);
// Those in no binlog file: purged, or of the backup that it was made from. MariaDB does not say.
binlog::GtidSet purged_gtids(Connection& connection);

// Where to stream from, to get every transaction that is not in `applied` and no other.
struct Located {
  std::optional<Checkpoint> checkpoint;
  std::string obstacle;  // if there is none, why: completes the sentence "the server ..."
};
Located locate_gtids(Connection& connection, const binlog::GtidSet& applied);

}  // namespace cdc::source
