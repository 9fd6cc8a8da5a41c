// Clears a row's values from messages, prepared XA transactions and stored keys, under the source's lock.
#include "worker/catalog/traces.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/sync_state.h"
#include "worker/catalog/xa.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spool.h"

#include "worker/pg/compat.h"

namespace cdc::catalog {

std::vector<Oid> source_histories(SourceId source) {
  std::vector<Oid> histories;
  for (const pg::Record& row : query(R"(
      SELECT DISTINCT c.oid
      FROM mysql_cdc.mapping m LEFT JOIN mysql_cdc.owned_objects o USING (target)
      JOIN pg_class c ON c.oid = coalesce(m.history, o.history)
      WHERE source_id = $1 ORDER BY 1)",
                                     {source})) {
    histories.push_back(row.oid(0));
  }
  return histories;
}

std::uint64_t rewrite_messages(SourceId source, const std::function<std::string(const StoredMessage&)>& rewrite) {
  std::uint64_t changed = 0;
  const auto rewrite_all = [&](const char* select, const char* update) {
    for (const pg::Record& row : query(select, {source})) {
      const std::string text = rewrite({row.text(1), row.text(2), row.text(3)});
      if (text != row.text(3)) changed += execute(update, {row.integer(0), text});
    }
  };
  rewrite_all("SELECT id, kind, target, message FROM mysql_cdc.event_log WHERE source_id = $1",
              "UPDATE mysql_cdc.event_log SET message = $2 WHERE id = $1");
  rewrite_all(
      "SELECT id, 'error', target, failure FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id"
      " WHERE source_id = $1 AND failure IS NOT NULL",
      "UPDATE mysql_cdc.mapping_progress SET failure = $2 WHERE mapping_id = $1");
  rewrite_all(
      "SELECT id, 'error', target, failure FROM mysql_cdc.continuous_query WHERE source_id = $1 AND failure IS NOT "
      "NULL",
      "UPDATE mysql_cdc.continuous_query SET failure = $2 WHERE id = $1");
  rewrite_all(
      "SELECT r.id, 'error', target, reason FROM mysql_cdc.query_request r"
      " JOIN mysql_cdc.continuous_query q ON q.id = query_id WHERE source_id = $1 AND reason <> ''",
      "UPDATE mysql_cdc.query_request SET reason = $2 WHERE id = $1");
  return changed;
}

std::uint64_t forget_prepared_if(SourceId source, const BytesTest& test) {
  std::uint64_t forgotten = 0;
  for (const pg::Record& row : query("SELECT DISTINCT xid FROM mysql_cdc.xa_prepared WHERE source_id = $1", {source})) {
    pg::Spool events;
    load_prepared(source, row.text(0), events);
    bool passes = false;
    events.for_each([&](std::string_view event) {
      pg::check_interrupts();
      passes = passes || test(event);
    });
    if (!passes) continue;
    forget_prepared(source, row.text(0));
    ++forgotten;
  }
  return forgotten;
}

void forget_lost_keys_if(Oid target, const BytesTest& test) {
  for (const pg::Record& row :
       query("SELECT id FROM mysql_cdc.suspect_rows WHERE target = $1 AND lost_keys <> '[]'", {target})) {
    const std::string entry = " WHERE target = $1 AND check_id = 0 AND id = $2";
    const auto keys = query("SELECT lost_keys FROM mysql_cdc.suspect_rows" + entry, {target, row.integer(0)});
    if (keys.empty() || !test(keys.front().text(0))) continue;
    execute("UPDATE mysql_cdc.suspect_rows SET lost_keys = '[]'" + entry, {target, row.integer(0)});
    execute("UPDATE mysql_cdc.row_check SET fingerprint = '' WHERE parent = $1", {target});
  }
}

bool has_scan_key(const Mapping& mapping, const BytesTest& test) {
  bool found = false;
  const pg::AsRole owner(extension_owner());
  // The claims of an active mapping are those of its live rows. One that has missed deletes has more.
  pg::for_each(R"(
      SELECT sync_cursor FROM mysql_cdc.mapping_progress WHERE mapping_id = $1 AND sync_cursor IS NOT NULL
      UNION ALL SELECT keys FROM mysql_cdc.sync_seen WHERE mapping_id = $1
      UNION ALL SELECT keys FROM mysql_cdc.sync_pending WHERE mapping_id = $1
      UNION ALL SELECT source_key FROM mysql_cdc.replaced_key WHERE mapping_id = $1 AND NOT $2)",
               {mapping.id, mapping.is_active()}, [&](auto values, auto /*nulls*/) {
                 if (found) return;
                 const bytea* bytes = pg::call([&] { return DatumGetByteaPP(values[0]); });
                 found = test({VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)});
               });
  return found;
}

void forget_scan_keys(const Mapping& mapping, const std::string& reason) {
  clear_seen(mapping.id);
  clear_refetches(mapping.id);
  clear_replaced_keys(mapping.id);
  execute(
      "UPDATE mysql_cdc.mapping_progress SET sync_cursor = NULL, sync_restart = syncs_started > syncs_done"
      " WHERE mapping_id = $1",
      {mapping.id});
  if (mapping.is_active()) request_sync(mapping, reason, Urgency::kRestart);
}

}  // namespace cdc::catalog
