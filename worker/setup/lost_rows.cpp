// PostgreSQL does not report that it has emptied the unlogged tables. So the catalog has an unlogged table of its own,
// unlogged_intact, and a source's row is missing from it exactly when that has happened.
#include "worker/setup/lost_rows.h"

#include <algorithm>
#include <set>
#include <vector>

#include "worker/catalog/access.h"
#include "worker/catalog/ancestors.h"
#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {
namespace {

using catalog::Mapping;
using schema::TableName;

bool are_unlogged_tables_intact(catalog::SourceId source) {
  return !catalog::query("SELECT FROM mysql_cdc.unlogged_intact WHERE source_id = $1", {source}).empty();
}

}  // namespace

void resync_descendants(const Mapping& mapping) {
  const std::int64_t cascaded_at =
      catalog::query("SELECT cascaded_at FROM mysql_cdc.mapping_progress WHERE mapping_id = $1", {mapping.id})
          .at(0)
          .integer(0);
  const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
  const bool is_child = tracked && std::ranges::any_of(tracked->table.foreign_keys, &schema::ForeignKey::cascades);
  // 0 is never, and 1 is unknown, as for a mapping from version 0.1.0. Then assume that cascades used the target only
  // if its table has a cascading foreign key: in other tables they look up rows only to complete partial row images.
  if (cascaded_at == 0 || (cascaded_at == 1 && !is_child)) return;
  std::set<TableName> tables = catalog::cascading_descendants(mapping.source, mapping.table);
  // The table's other targets got their cascades through this one too.
  if (is_child) tables.insert(mapping.table);
  const std::string reason = "cascades relied on " + pg::relation_name(mapping.target) + ", which is being resynced";
  for (const TableName& table : tables) {
    for (const Mapping& other : catalog::table_mappings(mapping.source, table)) {
      if (other.id != mapping.id && other.is_active()) catalog::request_sync(other, reason, catalog::Urgency::kRestart);
    }
  }
  catalog::execute("UPDATE mysql_cdc.mapping_progress SET cascaded_at = 0 WHERE mapping_id = $1", {mapping.id});
}

void resync_unlogged(catalog::SourceId source) {
  if (are_unlogged_tables_intact(source)) return;
  catalog::execute("INSERT INTO mysql_cdc.unlogged_intact VALUES ($1)", {source});
  std::set<Oid> emptied;
  for (const pg::Record& row : catalog::query(R"(
      SELECT coalesce(a.relid::oid, c.oid) FROM pg_class c LEFT JOIN pg_partition_ancestors(c.oid) a ON true
      WHERE c.relpersistence = 'u' AND c.relkind = 'r')")) {
    emptied.insert(row.oid(0));
  }
  for (const Mapping& mapping : catalog::source_mappings(source)) {
    if (!emptied.contains(mapping.target) || !mapping.is_active()) continue;
    catalog::request_sync(mapping, "the table is unlogged, and a crash or a change of server has emptied it",
                          catalog::Urgency::kRestart);
  }
}

void before_persistence_change(Oid relation, bool becomes_logged) {
  const std::string name = pg::relation_name(relation);
  // The table itself, and the partitioned tables that it belongs to.
  const std::string family = "(SELECT $1::oid UNION SELECT relid::oid FROM pg_partition_ancestors($1::oid))";
  if (!becomes_logged &&
      !catalog::query("SELECT FROM mysql_cdc.mapping WHERE history::oid IN " + family, {relation}).empty()) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot make history table " + name + " unlogged",
                    "A crash would empty it, and the source cannot tell the history again.",
                    "First stop recording, with mysql_cdc.alter_table(target, history => false).");
  }
  const auto sources = catalog::query(
      "SELECT DISTINCT source_id FROM mysql_cdc.mapping WHERE target::oid IN " + family + " ORDER BY 1", {relation});
  if (!becomes_logged && !sources.empty()) {
    pg::warning("a crash or a failover will empty " + name + ", which is then copied again from MySQL",
                "Rows that MySQL no longer has are lost then. ALTER TABLE ... SET LOGGED undoes this.");
  }
  // Once the table is logged, the worker could not tell that it had been emptied.
  for (const pg::Record& row : sources) {
    const auto source = static_cast<catalog::SourceId>(row.integer(0));
    if (are_unlogged_tables_intact(source)) continue;
    catalog::lock_for_configuration(source);
    resync_unlogged(source);
  }
}

}  // namespace cdc::setup
