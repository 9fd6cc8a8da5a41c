// XA transactions that are prepared on the source. Their events are stored with the position, since the commit may come
// after any number of restarts, and after their binlog file has been purged.
#pragma once

#include <string>

#include "worker/catalog/sources.h"
#include "worker/pg/spool.h"

namespace cdc::catalog {

void store_prepared(SourceId source, const std::string& xid, const pg::Spool& events);
// False if the transaction was prepared before the source's stream began.
bool load_prepared(SourceId source, const std::string& xid, pg::Spool& events);
void forget_prepared(SourceId source, const std::string& xid);
void forget_all_prepared(SourceId source);

}  // namespace cdc::catalog
