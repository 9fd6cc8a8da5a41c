// The rows of owned_objects. Version 0.1.0 wrote none, so its mappings get theirs when they let go of an object.
#include "worker/catalog/owned.h"

#include "worker/catalog/access.h"

namespace cdc::catalog {

Owned owned_objects(Oid target) {
  const auto rows = query(
      "SELECT history::oid, deleted_column, deleted_at_column, key_indexes"
      " FROM mysql_cdc.owned_objects WHERE target = $1::oid",
      {target});
  if (rows.empty()) return {};
  const pg::Record& row = rows[0];
  return {row.oid(0), row.text(1), row.text(2), row.is_null(3) ? std::nullopt : std::optional(row.texts(3))};
}

void record_owned(const Mapping& mapping) {
  if (mapping.target == 0 || (mapping.history == 0 && mapping.deleted_column.empty())) return;
  execute(
      "INSERT INTO mysql_cdc.owned_objects AS o VALUES ($1::oid, nullif($2::oid, 0), nullif($3, ''), nullif($4, ''))"
      " ON CONFLICT (target) DO UPDATE SET history = coalesce(excluded.history, o.history),"
      " deleted_column = excluded.deleted_column, deleted_at_column = excluded.deleted_at_column",
      {mapping.target, mapping.history, mapping.deleted_column, mapping.deleted_at_column});
}

void record_key_indexes(Oid target, const std::vector<std::string>& names) {
  execute(
      "INSERT INTO mysql_cdc.owned_objects (target, key_indexes) VALUES ($1::oid, $2)"
      " ON CONFLICT (target) DO UPDATE SET key_indexes = excluded.key_indexes",
      {target, names});
}

Oid target_of_history(Oid relation) {
  const auto rows = query(
      "SELECT target::oid FROM mysql_cdc.mapping WHERE history = $1::oid"
      " UNION ALL SELECT target::oid FROM mysql_cdc.owned_objects WHERE history = $1::oid LIMIT 1",
      {relation});
  return rows.empty() ? 0 : rows[0].oid(0);
}

void forget_dropped_objects() {
  const std::string dropped =
      " = ANY (ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()"
      " WHERE classid = 'pg_class'::regclass AND objsubid = 0))";
  execute("DELETE FROM mysql_cdc.owned_objects WHERE target" + dropped);
  execute("UPDATE mysql_cdc.owned_objects SET history = NULL WHERE history" + dropped);
}

}  // namespace cdc::catalog
