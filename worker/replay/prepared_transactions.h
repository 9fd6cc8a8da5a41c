// Keeps XA transactions from their PREPARE to their COMMIT or ROLLBACK.
//
// They are stored in the catalog, so that they survive a restart and the purge of their binlog file. But the catalog
// must not get what the mappings leave out (left_out.h), so row events are stored only for tables that are mapped in
// full; the others are cut down to stubs. If that cuts rows of a tracked table, the worker also keeps the whole
// transaction in a spool. A later session does not have that spool: it finds the stubs at the commit, and resyncs those
// tables.
#pragma once

#include <map>
#include <string>

#include "worker/decode/transactions.h"
#include "worker/dispatch/table_registry.h"

namespace cdc::replay {

class PreparedTransactions {
 public:
  PreparedTransactions(catalog::SourceId source, schema::Dialect server)
      : source_(source), server_(std::move(server)) {}

  void keep(const decode::Transaction& prepared, const binlog::Format& format, dispatch::TableRegistry& registry);
  // Appends its events. False if it was prepared before the source's stream began.
  bool load(const std::string& xid, pg::Spool& events) const;
  void forget(const std::string& xid);

 private:
  catalog::SourceId source_;
  schema::Dialect server_;
  std::map<std::string, pg::Spool> whole_;  // by xid
};

}  // namespace cdc::replay
