// The rows of the table job.
#include "worker/catalog/jobs.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "worker/catalog/access.h"
#include "worker/catalog/upkeep.h"
#include "worker/catalog/words.h"
#include "worker/pg/role.h"

namespace cdc::catalog {
namespace {

constexpr std::array<std::string_view, 5> kJobKinds{"index", "unique index", "alter table", "analyze", "check rows"};

constexpr const char* kJobColumns =
    " source_id, target::oid, kind, name, definition, fallback, id, failure, unfinished, attempts,"
    " ceil(1000 * extract(epoch FROM greatest(not_before, now()) - now()))::bigint";

// A failed job stays open until what it has left is dropped.
constexpr const char* kJobIsOpen = " (failure IS NULL OR unfinished <> '{}')";

// While a target's upkeep is due, its jobs may name columns as they were before some DDL.
std::string job_is_next() {
  return kJobIsOpen + std::string(" AND NOT EXISTS (SELECT FROM mysql_cdc.job e WHERE e.target = j.target") +
         " AND e.id < j.id AND e.source_id = j.source_id AND" + kJobIsOpen +
         ") AND NOT EXISTS (SELECT FROM mysql_cdc.mapping m JOIN mysql_cdc.mapping_progress ON mapping_id = m.id"
         " WHERE m.target = j.target AND m.source_id + 0 = j.source_id AND upkeep_due OFFSET 0)";
}

std::vector<Job> read_jobs(const std::string& sql, const std::vector<pg::Param>& params) {
  std::vector<Job> jobs;
  for (const pg::Record& row : catalog::query(sql, params)) {
    jobs.push_back({.source = static_cast<SourceId>(row.integer(0)),
                    .target = row.oid(1),
                    .kind = static_cast<JobKind>(std::ranges::find(kJobKinds, row.text(2)) - kJobKinds.begin()),
                    .name = row.text(3),
                    .definition = row.text(4),
                    .fallback = row.text(5),
                    .id = row.integer(6),
                    .failure = row.text(7),
                    .unfinished = row.texts(8),
                    .attempts = static_cast<int>(row.integer(9)),
                    .delay = std::chrono::milliseconds(row.integer(10))});
  }
  return jobs;
}

std::vector<Job> select_jobs(const std::string& rest, const std::vector<pg::Param>& params) {
  return read_jobs("SELECT" + std::string(kJobColumns) + " FROM mysql_cdc.job j WHERE " + rest, params);
}

std::optional<Job> first_job_of(std::vector<Job> jobs) {
  return jobs.empty() ? std::nullopt : std::optional(std::move(jobs.front()));
}

// A build notes an index in its job's row before it commits it, so the deleted row names all that there is to drop.
void delete_jobs(const std::string& condition, const std::vector<pg::Param>& params) {
  for (const Job& job :
       read_jobs("DELETE FROM mysql_cdc.job WHERE " + condition + " RETURNING" + kJobColumns, params)) {
    drop_unfinished(job);
  }
}

std::int64_t open_job_at_end(SourceId source, const char* direction) {
  const auto rows = query("SELECT id FROM mysql_cdc.job WHERE source_id = $1 AND" + std::string(kJobIsOpen) +
                              " ORDER BY id " + direction + " LIMIT 1",
                          {source});
  return rows.empty() ? 0 : rows[0].integer(0);
}

}  // namespace

void add_job(const Job& job) {
  assert(job.source != 0 && job.target != 0 && job.name.empty() == (job.kind == JobKind::kAnalyze));
  const auto present = first_job_of(select_jobs("target = $1::oid AND name = $2", {job.target, job.name}));
  if (present) {
    // ANALYZE moves to the end, so that it also covers the expressions of the indexes before it.
    if (job.kind != JobKind::kAnalyze && present->failure.empty() && present->kind == job.kind &&
        present->definition == job.definition) {
      return;
    }
    remove_job(job.target, job.name);
  }
  execute(
      "INSERT INTO mysql_cdc.job (source_id, target, kind, name, definition, fallback)"
      " VALUES ($1, $2::oid, $3, $4, $5, $6)",
      {job.source, job.target, kJobKinds.at(static_cast<std::size_t>(job.kind)), job.name, job.definition,
       job.fallback});
  hint_at_upkeep();
}

std::vector<Job> target_jobs(Oid target) { return select_jobs("target = $1::oid ORDER BY id", {target}); }

void remove_job(Oid target, const std::string& name) { delete_jobs("target = $1::oid AND name = $2", {target, name}); }

void remove_jobs(SourceId source, Oid target) {
  if (target == 0) return delete_jobs("source_id = $1", {source});
  delete_jobs("source_id = $1 AND target = $2::oid", {source, target});
}

std::optional<Job> next_job(SourceId source, std::int64_t after) {
  return first_job_of(
      select_jobs("source_id = $1 AND id > $2 AND" + job_is_next() + " ORDER BY id LIMIT 1", {source, after}));
}

std::optional<Job> job_if_next(std::int64_t id) {
  return first_job_of(select_jobs("id = $1 AND" + job_is_next(), {id}));
}

bool finish_job(std::int64_t id) { return execute("DELETE FROM mysql_cdc.job WHERE id = $1", {id}) != 0; }

bool note_unfinished(std::int64_t id, const std::vector<std::string>& indexes) {
  return execute("UPDATE mysql_cdc.job SET unfinished = $2 WHERE id = $1", {id, indexes}) != 0;
}

void drop_unfinished(const Job& job) {
  if (job.unfinished.empty()) return;
  for (const pg::Record& row : query(R"(
      SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      WHERE indrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid)) || $1::oid)
        AND relname = ANY ($2::name[]) AND NOT relispartition)",
                                     {job.target, job.unfinished})) {
    const pg::AsRole owner(pg::relation_owner(row.oid(0)));
    pg::execute("DROP INDEX " + pg::relation_name(row.oid(0)));
  }
}

void use_fallback(std::int64_t id) {
  execute("UPDATE mysql_cdc.job SET definition = fallback, fallback = '' WHERE id = $1 AND fallback <> ''", {id});
  hint_at_upkeep();
}

void postpone_job(std::int64_t id, std::chrono::milliseconds delay) {
  execute(
      "UPDATE mysql_cdc.job SET attempts = attempts + 1, not_before = now() + $2::bigint * interval '1 ms' WHERE id = "
      "$1",
      {id, static_cast<std::int64_t>(delay.count())});
  hint_at_upkeep();
}

bool fail_job(std::int64_t id, const std::string& failure) {
  assert(!failure.empty());
  hint_at_upkeep();  // it may have left an index
  return execute("UPDATE mysql_cdc.job SET failure = $2 WHERE id = $1", {id, storable(failure)}) != 0;
}

std::int64_t first_open_job(SourceId source) { return open_job_at_end(source, "ASC"); }

std::int64_t last_open_job(SourceId source) { return open_job_at_end(source, "DESC"); }

}  // namespace cdc::catalog
