// Each function that records a part of a target's row creates the row if it is missing.
#include "worker/catalog/owned.h"

#include "worker/catalog/access.h"
#include "worker/catalog/erasures.h"
#include "worker/catalog/history_tracks.h"

namespace cdc::catalog {
namespace {

void record(Oid target, const std::string& column, const pg::Param& value) {
  execute("INSERT INTO mysql_cdc.owned_objects (target, " + column +
              ") VALUES ($1::oid, $2) ON CONFLICT (target) DO UPDATE SET " + column + " = excluded." + column,
          {target, value});
}

}  // namespace

Owned owned_objects(Oid target) {
  const auto rows = query(
      "SELECT history::oid, deleted_column, deleted_at_column, key_indexes, former_columns"
      " FROM mysql_cdc.owned_objects WHERE target = $1::oid",
      {target});
  if (rows.empty()) return {};
  const pg::Record& row = rows[0];
  const auto names = [&](int column) { return row.is_null(column) ? std::nullopt : std::optional(row.texts(column)); };
  return {row.oid(0), row.text(1), row.text(2), names(3), names(4)};
}

void record_owned(const Mapping& mapping) {
  if (mapping.target == 0 || (mapping.history == 0 && mapping.deleted_column.empty())) return;
  execute(
      "INSERT INTO mysql_cdc.owned_objects AS o VALUES ($1::oid, nullif($2::oid, 0), nullif($3, ''), nullif($4, ''))"
      " ON CONFLICT (target) DO UPDATE SET history = coalesce(excluded.history, o.history),"
      " deleted_column = excluded.deleted_column, deleted_at_column = excluded.deleted_at_column",
      {mapping.target, mapping.history, mapping.deleted_column, mapping.deleted_at_column});
}

void record_key_indexes(Oid target, const std::vector<std::string>& names) { record(target, "key_indexes", names); }

void record_former_columns(Oid target, const std::vector<std::string>& names) {
  record(target, "former_columns", names);
}

void record_live_view(Oid target, Oid view) { record(target, "live_view", view); }

Oid find_live_view(Oid target) {
  const auto rows = query("SELECT view FROM mysql_cdc.owned_live_view WHERE target = $1", {target});
  return rows.empty() ? 0 : rows[0].oid(0);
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
  forget_dropped_tracks();
  forget_dropped_erasures();
}

}  // namespace cdc::catalog
