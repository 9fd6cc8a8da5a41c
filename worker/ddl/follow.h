// The entry points of worker/ddl, which applies the source's DDL statements at their position in the binlog; README.md
// has examples. These functions change only the catalog and the targets. The worker closes all targets before it calls
// them, and reloads its mappings and definitions afterwards. They run in the transaction that also stores the position,
// under a short lock timeout; after an error the worker rolls back and reads the statement again. An error that
// concerns one mapping is thrown as apply::TargetError, and on_error decides.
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

// What the worker provides for one statement.
struct Context {
  const catalog::Source& source;
  std::function<source::Connection&()> connection;  // opened at the first call
  std::string server;                               // as Checkpoint::server
  // Where the statement's transaction ends. A tracked table whose read_at is at or past it already has the change.
  binlog::Position position;
  // Deletes every live row of the mapping as its on_delete says, at once. The target is closed again when it returns.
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

// Applies the statement; `sql` is for the event log. If it changed rows without row events, the table's mappings are
// asked to resync. A shadow key table whose columns change is dropped, and the worker makes it again. Returns the
// tables that the statement may have changed.
std::vector<schema::TableName> follow(const Context& context, const schema::Statement& statement,
                                      const std::string& sql);

// Reads these tables' present definitions, fits their targets to them, and resyncs them. A table that is gone becomes
// dropped. With no name: all tracked tables, and rules also map the tables that they missed.
void reread(const Context& context, const std::vector<schema::TableName>& names, const std::string& reason);

}  // namespace cdc::ddl
