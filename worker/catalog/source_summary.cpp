// The SQL in this file must name only columns of the first release.
#include "worker/catalog/source_summary.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xlog.h>
}

namespace cdc::catalog {

std::vector<SourceSummary> source_summaries() {
  std::vector<SourceSummary> sources;
  for (const pg::Record& row :
       query("SELECT id, owner::oid, paused OR home <> $1, version FROM mysql_cdc.source_config ORDER BY name",
             {home()})) {
    sources.push_back({static_cast<SourceId>(row.integer(0)), row.oid(1), row.boolean(2), row.integer(3)});
  }
  return sources;
}

SourceId require_source_owner(std::string_view name) {
  const std::vector<pg::Record> rows =
      query("SELECT id, owner::oid FROM mysql_cdc.source_config WHERE name = $1", {name});
  if (rows.empty()) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "source \"" + std::string(name) + "\" does not exist", {},
                    "The view mysql_cdc.sources lists the sources, and mysql_cdc.add_source() adds one.");
  }
  if (!pg::has_rights_of(pg::current_role(), rows.front().oid(1))) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of source \"" + std::string(name) + "\"", {},
                    "Call this as the role that added the source, or as a member of it.");
  }
  return static_cast<SourceId>(rows.front().integer(0));
}

// The table's OID changes with a restore, even into the same database, and the database's OID with a clone.
std::string home() {
  return std::to_string(GetSystemIdentifier()) + "/" + std::to_string(MyDatabaseId) + "/" +
         std::to_string(sources_table());
}

}  // namespace cdc::catalog
