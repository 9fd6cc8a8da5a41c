// Reads and writes the catalog's rows for continuous queries.
#include "worker/catalog/queries.h"

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/catalog/words.h"

namespace cdc::catalog {
namespace {

std::vector<Oid> parse_oids(const std::vector<std::string>& texts) {
  std::vector<Oid> oids;
  for (const std::string& text : texts) oids.push_back(static_cast<Oid>(std::stoul(text)));
  return oids;
}

std::vector<std::string> print_oids(const std::vector<Oid>& oids) {
  std::vector<std::string> texts;
  for (const Oid oid : oids) texts.push_back(std::to_string(oid));
  return texts;
}

std::vector<ContinuousQuery> select_queries(const std::string& condition, const pg::Param& value) {
  std::vector<ContinuousQuery> queries;
  for (const pg::Record& row :
       query("SELECT id, source_id, target::oid, owner::oid, query, definition, operator_path, time_zone, columns,"
             " inputs::oid[]::text[], members::oid[]::text[], on_delete, deleted_column, deleted_at_column, indexes,"
             " signature, failure, search_path, date_style FROM mysql_cdc.continuous_query WHERE " +
                 condition + " ORDER BY id",
             {value})) {
    queries.push_back({static_cast<QueryId>(row.integer(0)), static_cast<SourceId>(row.integer(1)), row.oid(2),
                       row.oid(3), row.text(4), row.text(5), row.text(6), row.text(7), row.texts(8),
                       parse_oids(row.texts(9)), parse_oids(row.texts(10)), parse_on_delete(row.text(11)), row.text(12),
                       row.text(13), row.texts(14), row.text(15), row.text(16), row.text(17), row.text(18)});
  }
  return queries;
}

}  // namespace

std::vector<ContinuousQuery> source_queries(SourceId source) { return select_queries("source_id = $1", source); }

std::vector<ContinuousQuery> queries_reading(Oid relation) {
  return select_queries("$1::regclass = ANY (members)", relation);
}

std::vector<ContinuousQuery> queries_naming(const std::string& name) {
  return select_queries(R"(strpos(definition, replace($1, '"', '""')) > 0)", name);
}

std::optional<ContinuousQuery> find_query(Oid target) {
  std::vector<ContinuousQuery> found = select_queries("target = $1::regclass", target);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

QueryId insert_query(const ContinuousQuery& added) {
  const std::vector<pg::Record> rows = query(
      "INSERT INTO mysql_cdc.continuous_query (source_id, target, owner, query, definition, operator_path, time_zone,"
      " columns, inputs, members, on_delete, deleted_column, deleted_at_column, search_path, date_style)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, nullif($12, ''), nullif($13, ''), $14, $15) RETURNING id",
      {added.source, added.target, added.owner, added.text, added.definition, added.operator_path, added.time_zone,
       added.columns, print_oids(added.inputs), print_oids(added.members), to_string(added.on_delete),
       added.deleted_column, added.deleted_at_column, added.search_path, added.date_style});
  const auto id = static_cast<QueryId>(rows.at(0).integer(0));
  execute("INSERT INTO mysql_cdc.query_progress VALUES ($1)", {id});
  return id;
}

void store_definition(const ContinuousQuery& changed) {
  execute(
      "UPDATE mysql_cdc.continuous_query SET query = $2, definition = $3, operator_path = $4, columns = $5,"
      " on_delete = $6, deleted_column = nullif($7, ''), deleted_at_column = nullif($8, '') WHERE id = $1",
      {changed.id, changed.text, changed.definition, changed.operator_path, changed.columns,
       to_string(changed.on_delete), changed.deleted_column, changed.deleted_at_column});
}

void store_build(const ContinuousQuery& built) {
  execute("UPDATE mysql_cdc.continuous_query SET inputs = $2, members = $3, indexes = $4, signature = $5 WHERE id = $1",
          {built.id, print_oids(built.inputs), print_oids(built.members), built.indexes, built.signature});
  execute("UPDATE mysql_cdc.query_progress SET builds = builds + 1 WHERE query_id = $1", {built.id});
}

void delete_query(QueryId id) {
  delete_dependents("query_id", id);
  execute("DELETE FROM mysql_cdc.continuous_query WHERE id = $1", {id});
}

void fail_query(const ContinuousQuery& failed, const std::string& failure) {
  execute("UPDATE mysql_cdc.continuous_query SET failure = $2 WHERE id = $1", {failed.id, storable(failure)});
  log_event(failed.source, failed.target, EventKind::kError, failure);
}

void clear_query_failure(QueryId id) {
  execute("UPDATE mysql_cdc.continuous_query SET failure = NULL WHERE id = $1", {id});
}

void count_query_work(QueryId id, std::int64_t rows_written, std::chrono::microseconds time) {
  execute(
      "UPDATE mysql_cdc.query_progress SET rows_written = rows_written + $2, microseconds = microseconds + $3"
      " WHERE query_id = $1",
      {id, rows_written, static_cast<std::int64_t>(time.count())});
}

void request_build(QueryId id, const std::string& reason) {
  execute("INSERT INTO mysql_cdc.query_request (query_id, reason) VALUES ($1, $2)", {id, storable(reason)});
}

std::vector<BuildRequest> build_requests(SourceId source) {
  std::vector<BuildRequest> requests;
  for (const pg::Record& row : query(R"(
      SELECT q.id, min(r.id), max(r.id),
        (SELECT reason FROM mysql_cdc.query_request WHERE query_id = q.id ORDER BY id LIMIT 1),
        q.failure IS NOT NULL,
        EXISTS (SELECT FROM mysql_cdc.mapping m JOIN mysql_cdc.mapping_progress p ON p.mapping_id = m.id
                WHERE m.target = ANY (q.inputs) AND NOT p.dropped AND p.failure IS NULL
                  AND (p.syncs_asked > p.syncs_done AND NOT p.copied OR p.upkeep_due AND q.signature = ''))
          OR q.signature = '' AND EXISTS (
            SELECT FROM mysql_cdc.job WHERE target = ANY (q.inputs) AND failure IS NULL AND attempts = 0)
      FROM mysql_cdc.continuous_query q JOIN mysql_cdc.query_request r ON r.query_id = q.id
      WHERE q.source_id = $1 GROUP BY q.id ORDER BY q.id)",
                                     {source})) {
    requests.push_back({static_cast<QueryId>(row.integer(0)), row.integer(1), row.integer(2), row.text(3),
                        row.boolean(4), row.boolean(5)});
  }
  return requests;
}

void delete_build_requests(QueryId id) { execute("DELETE FROM mysql_cdc.query_request WHERE query_id = $1", {id}); }

}  // namespace cdc::catalog
