// A jump of the position commits together with the requests to resync, so no crash can separate them.
#include "worker/replay/starting_point.h"

#include <cassert>
#include <vector>

#include "worker/catalog/events.h"
#include "worker/catalog/xa.h"
#include "worker/pg/postgres.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/setup/history_spans.h"
#include "worker/source/start.h"

namespace cdc::replay {
namespace {

using ContinuityKind = source::Continuity::Kind;

// Each tracked definition has the position at which it was read, which means nothing on another server. If the stream
// had passed that position it is no longer needed. Otherwise the definition is read again.
void move_definitions(const catalog::Source& source, const source::Checkpoint& stored, const source::Checkpoint& start,
                      Replay& replay) {
  std::vector<schema::TableName> unreached;
  for (catalog::Tracked& tracked : catalog::all_tracked(source.id)) {
    if (tracked.read_server == start.server) continue;
    if (tracked.read_server != stored.server || tracked.read_at > stored.position)
      unreached.push_back(tracked.table.name);
    tracked.read_at = {};
    tracked.read_server = start.server;
    catalog::store_tracked(source.id, tracked);
  }
  if (!unreached.empty()) replay.reread(unreached, start.position, "its definition was read from another server");
}

}  // namespace

source::Continuity find_starting_point(const catalog::Source& source, source::Connection& connection,
                                       const source::Checkpoint& stored) {
  source::Continuity start = source::continuity(connection, stored);
  if (start.kind != ContinuityKind::kBroken) return start;
  if (!source.accept_new_server) {
    throw WrongServer(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                      "the server does not continue the binlog of source \"" + source.name + "\": " + start.reason,
                      "Nothing has been written to the targets.",
                      "If the address is wrong, correct it with mysql_cdc.alter_source. To make the targets equal to "
                      "this server's tables, run: SELECT mysql_cdc.resume(" +
                          pg::quote_text(source.name) + ", new_server => true);");
  }
  start.checkpoint = source::resolve_start(connection, "latest");
  return start;
}

void adopt_starting_point(const catalog::Source& source, const source::Checkpoint& stored,
                          const source::Continuity& start, Replay& replay) {
  assert(pg::in_transaction());
  if (source.accept_new_server) catalog::clear_accept_new_server(source.id);
  if (start.kind != ContinuityKind::kContinues) setup::end_all_spans(source);
  if (start.checkpoint != stored) catalog::store_checkpoint(source.id, start.checkpoint, 0);
  const auto log = [&](const std::string& message) {
    catalog::log_event(source.id, 0, catalog::EventKind::kBinlog, message + ": " + start.reason);
  };

  if (start.kind == ContinuityKind::kContinues || start.kind == ContinuityKind::kFailover) {
    if (start.kind == ContinuityKind::kFailover) log("failover, with nothing lost");
    return move_definitions(source, stored, start.checkpoint, replay);
  }
  const std::string reason =
      start.kind == ContinuityKind::kPurged ? "the binlog was purged or reset" : "a new server was accepted";
  log(reason + ", so all tables resync");
  catalog::forget_all_prepared(source.id);
  for (catalog::Tracked& tracked : catalog::all_tracked(source.id)) {
    tracked.read_at = {};
    tracked.read_server = start.checkpoint.server;
    catalog::store_tracked(source.id, tracked);
  }
  replay.reread({}, start.checkpoint.position, reason);
}

}  // namespace cdc::replay
