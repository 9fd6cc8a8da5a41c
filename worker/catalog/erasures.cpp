// The rows of history_erasure and deleted_result, and the event of an erasure. None may hold a value of the erased row.
#include "worker/catalog/erasures.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <miscadmin.h>
}

namespace cdc::catalog {

void note_erasure(Oid history, const std::vector<std::string>& record_ids) {
  // A copy or resync records a row some time after it came, so such a first record gives no time.
  const std::string sql = R"(
      SELECT min(id), max(id),
             CASE WHEN (array_agg(is_logged ORDER BY id))[1] THEN min(committed_at) ELSE '-infinity' END,
             CASE WHEN (array_agg(op = '-D' ORDER BY id DESC))[1] THEN max(committed_at) ELSE now() END,
             coalesce(array_agg(DISTINCT position) FILTER (WHERE is_logged) ||
                      array_agg(DISTINCT gtid) FILTER (WHERE is_logged AND gtid IS NOT NULL), '{}')
      FROM (SELECT id, op, committed_at, position, gtid, cause IN ('change', 'cascade', 'truncate') AS is_logged FROM )" +
                          pg::relation_name(history) + " WHERE id = ANY ($1::bigint[])) erased";
  const pg::Record facts = pg::query(sql, {record_ids}).at(0);
  execute("INSERT INTO mysql_cdc.history_erasure VALUES ($1, $2, $3, $4, $5, $6)",
          {history, facts.text(0), facts.text(1), facts.text(2), facts.text(3), facts.text(4)});
}

void log_erasure(const std::vector<SourceId>& sources, Oid target) {
  const std::string name = pg::relation_name(target);
  const Oid login = GetSessionUserId();
  const std::string message = pg::quoted_role(pg::current_role()) + " erased a row of " + name +
                              (login == pg::current_role() ? "" : ", logged in as " + pg::quoted_role(login));
  if (sources.empty()) pg::log("mysql_cdc: " + message);
  // Not by log_event(), which would merge it with an equal one before it.
  for (const SourceId source : sources) {
    execute("INSERT INTO mysql_cdc.event_log (source_id, target, kind, message) VALUES ($1, $2, 'erase', $3)",
            {source, name, message});
  }
}

bool may_lack_erased_rows(Oid history, std::int64_t last_id, TimestampTz at) {
  // The binlog's times may be whole seconds.
  const pg::Record first = query(R"(
      SELECT min(first_id) FROM mysql_cdc.history_erasure WHERE history = $1 AND last_id > $2
        AND ($3 BETWEEN first_at - interval '1 second' AND last_at + interval '1 second') IS NOT FALSE)",
                                 {history, last_id, pg::Param(TIMESTAMPTZOID, Int64GetDatum(at), at == 0)})
                               .at(0);
  // The moment is before the next record that is left.
  return !first.is_null(0) &&
         pg::query("SELECT FROM " + pg::relation_name(history) + " WHERE id > $1 AND id < $2 LIMIT 1",
                   {last_id, first.integer(0)})
             .empty();
}

bool has_erased_records(Oid history, const std::string& position_or_gtid) {
  return !query("SELECT FROM mysql_cdc.history_erasure WHERE history = $1 AND $2::text = ANY (transactions) LIMIT 1",
                {history, position_or_gtid})
              .empty();
}

void record_deleted_table(Oid target, Oid deleted) {
  execute(
      "INSERT INTO mysql_cdc.owned_objects (target, deleted_table) VALUES ($1::oid, $2::oid)"
      " ON CONFLICT (target) DO UPDATE SET deleted_table = excluded.deleted_table",
      {target, deleted});
}

Oid find_deleted_table(Oid target) {
  const auto rows = query("SELECT deleted_table::oid FROM mysql_cdc.owned_objects WHERE target = $1::oid", {target});
  return rows.empty() ? InvalidOid : rows.front().oid(0);
}

void record_deleted_result(Oid target, const DeletedResult& deleted) {
  execute("INSERT INTO mysql_cdc.deleted_result VALUES ($1::oid, $2::oid, nullif($3, ''))",
          {target, deleted.table, deleted.deleted_at_column});
}

std::vector<DeletedResult> find_deleted_results(Oid target) {
  std::vector<DeletedResult> results;
  for (const pg::Record& row :
       query("SELECT deleted_table::oid, deleted_at_column FROM mysql_cdc.deleted_result WHERE target = $1::oid",
             {target})) {
    results.push_back({row.oid(0), row.text(1)});
  }
  return results;
}

void rename_deleted_result_column(Oid table, const std::string& from, const std::string& to) {
  execute(
      "UPDATE mysql_cdc.deleted_result SET deleted_at_column = $3 WHERE deleted_table = $1::oid AND deleted_at_column "
      "= $2",
      {table, from, to});
}

void forget_dropped_erasures() {
  const std::string dropped =
      " = ANY (ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()"
      " WHERE classid = 'pg_class'::regclass AND objsubid = 0))";
  execute("UPDATE mysql_cdc.owned_objects SET deleted_table = NULL WHERE deleted_table" + dropped);
  execute("DELETE FROM mysql_cdc.deleted_result WHERE target" + dropped + " OR deleted_table" + dropped);
  execute("DELETE FROM mysql_cdc.history_erasure WHERE history" + dropped);
}

}  // namespace cdc::catalog
