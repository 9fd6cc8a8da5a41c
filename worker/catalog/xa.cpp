// The table xa_prepared.
#include "worker/catalog/xa.h"

#include "worker/catalog/access.h"

namespace cdc::catalog {

void store_prepared(SourceId source, const std::string& xid, const pg::Spool& events) {
  forget_prepared(source, xid);
  int piece = 0;
  events.for_each_piece([&](std::string_view bytes) {
    execute("INSERT INTO mysql_cdc.xa_prepared VALUES ($1, $2, $3, $4)", {source, xid, piece++, pg::Bytea{bytes}});
  });
}

bool load_prepared(SourceId source, const std::string& xid, pg::Spool& events) {
  for (int piece = 0;; ++piece) {
    const std::vector<pg::Record> rows =
        query("SELECT events FROM mysql_cdc.xa_prepared WHERE source_id = $1 AND xid = $2 AND piece = $3",
              {source, xid, piece});
    if (rows.empty()) return piece > 0;
    events.append_piece(*rows.front().optional(0));
  }
}

void forget_prepared(SourceId source, const std::string& xid) {
  execute("DELETE FROM mysql_cdc.xa_prepared WHERE source_id = $1 AND xid = $2", {source, xid});
}

void forget_all_prepared(SourceId source) {
  execute("DELETE FROM mysql_cdc.xa_prepared WHERE source_id = $1", {source});
}

}  // namespace cdc::catalog
