// Schema changes, at their place in the stream. These functions work on the catalog and the targets alone: the worker
// has closed all targets before it calls them, and loads its mappings and definitions again afterwards. They run in the
// transaction that also commits the position, under a short lock timeout; after an error the worker rolls back and
// comes to the same statement again. Trouble with one mapping is thrown as apply::TargetError, for on_error to decide.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/binlog/event.h"
#include "worker/binlog/position.h"
#include "worker/catalog/mappings.h"
#include "worker/schema/statement.h"
#include "worker/source/connection.h"

namespace cdc::ddl {

class Lookahead;

struct Context {
  const catalog::Source& source;
  std::function<source::Connection&()> connection;  // opened at the first call
  std::string server;                               // as Checkpoint::server
  // Where the statement's transaction ends. A tracked table whose read_at is at or past it already has the change.
  binlog::Position position;
  // Sends every live row of the mapping to on_delete, at once; the target is closed again when it returns.
  std::function<void(const catalog::Mapping&, const schema::Table&)> empty_target;
  Lookahead& lookahead;

  // The rest is about the statement's event, and not needed by reread.
  schema::Dialect dialect{};  // of the LoggedStatement
  std::string time_zone{};    // Query::time_zone
  // The event has an error code or is flagged as thread-specific, so that it may have been carried out only in part,
  // or on a temporary table that hides a mapped one.
  bool doubtful = false;
  TimestampTz committed_at = 0;  // on the source's clock
};

// Whether the statement may touch a tracked or mapped table, or make one that a rule covers. It is asked for every DDL
// statement, before the targets are closed, and changes nothing.
bool concerns(const Context& context, const schema::Statement& statement);

// Whether on_ddl = 'stop' halts before the statement: it changes the definition or name of a mapped table.
bool needs_consent(const Context& context, const schema::Statement& statement);

// `sql` is for the event log. Where rows change without row events, the table's mappings are asked to resync, links
// too. A link whose columns change is dropped; the worker makes the links that are missing. Returns the tables
// that the statement may have changed.
std::vector<schema::TableName> follow(const Context& context, const schema::Statement& statement,
                                      const std::string& sql);

// Reads these tables' present definitions, fits their targets to them, and resyncs them. A table that is gone becomes
// dropped. With no name: all tracked tables, and rules also map the tables that they missed.
void reread(const Context& context, const std::vector<schema::TableName>& names, const std::string& reason);

}  // namespace cdc::ddl
