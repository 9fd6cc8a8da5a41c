// The rows of prepared_target, row_check and suspect_rows, and how a preparation is taken back.
#include "worker/catalog/preparation.h"

#include "worker/catalog/access.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/version.h"
#include "worker/pg/owner.h"

namespace cdc::catalog {
namespace {

// A FROM clause with the recorded functions, as `f`.
const std::string kOwnedFolds = R"(
      FROM mysql_cdc.owned_fold o JOIN pg_namespace n ON nspname = o.schema_name
      JOIN pg_proc f ON pronamespace = n.oid AND proname = o.name AND sha256(convert_to(prosrc, 'UTF8')) = o.body_digest)";

bool relation_exists(Oid relation) { return !query("SELECT FROM pg_class WHERE oid = $1", {relation}).empty(); }

std::optional<Oid> nullable_oid(Oid oid) { return oid == 0 ? std::nullopt : std::optional(oid); }

std::vector<RowCheck> select_checks(const std::string& column, Oid relation) {
  std::vector<RowCheck> checks;
  for (const pg::Record& row :
       query("SELECT target::oid, parent::oid, is_marks, condition, scan, orphans, id, fingerprint, has_failed"
             " FROM mysql_cdc.row_check WHERE " +
                 column + " = $1::oid ORDER BY id",
             {relation})) {
    checks.push_back({row.oid(0), row.oid(1), row.boolean(2), row.text(3), row.text(4), row.text(5), row.integer(6),
                      row.text(7), row.boolean(8)});
  }
  return checks;
}

// A row that this transaction has revived is in both tables until the commit; its parked copy is the outdated one.
void unpark_rows(const Preparation& preparation) {
  match_parking_owner(preparation);
  const pg::AsOwner owner(preparation.target);
  const auto key =
      pg::query("SELECT conname FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'", {preparation.target});
  const std::string parking = pg::relation_name(preparation.parking);
  write_as_replica();
  pg::execute("INSERT INTO " + pg::relation_name(preparation.target) + " OVERRIDING SYSTEM VALUE TABLE " + parking +
              (key.empty() ? "" : " ON CONFLICT ON CONSTRAINT " + pg::quote_name(key[0].text(0)) + " DO NOTHING"));
  pg::execute("DROP TABLE " + parking);
}

std::int64_t unchecked_at_end(SourceId source, const std::string& aggregate) {
  return query("SELECT " + aggregate + "((SELECT " + aggregate +
                   "(id) FROM mysql_cdc.suspect_rows s WHERE s.target = p.target AND check_id = 0))"
                   " FROM mysql_cdc.prepared_target p WHERE source_id = $1",
               {source})[0]
      .integer(0);
}

}  // namespace

std::optional<Preparation> find_preparation(Oid target) {
  const auto rows = query(
      "SELECT source_id, (SELECT inhrelid FROM pg_inherits WHERE inhrelid = parking AND inhparent = target), indexes"
      " FROM mysql_cdc.prepared_target WHERE target = $1::oid",
      {target});
  if (rows.empty()) return std::nullopt;
  return Preparation{target, static_cast<SourceId>(rows[0].integer(0)), rows[0].oid(1), rows[0].texts(2)};
}

std::vector<Oid> prepared_targets(SourceId source) {
  std::vector<Oid> targets;
  for (const auto& row : query("SELECT target::oid FROM mysql_cdc.prepared_target WHERE source_id = $1", {source})) {
    targets.push_back(row.oid(0));
  }
  return targets;
}

void store_preparation(const Preparation& preparation) {
  execute(
      "INSERT INTO mysql_cdc.prepared_target (target, source_id, parking, indexes) VALUES ($1::oid, $2, $3::oid, $4)"
      " ON CONFLICT (target) DO UPDATE SET parking = excluded.parking, indexes = excluded.indexes",
      {preparation.target, preparation.source, nullable_oid(preparation.parking), preparation.indexes});
}

void match_parking_owner(const Preparation& preparation) {
  const Oid owner = pg::relation_owner(preparation.target);
  if (pg::relation_owner(preparation.parking) == owner) return;
  execute("ALTER TABLE " + pg::relation_name(preparation.parking) + " OWNER TO " + pg::quoted_role(owner));
}

void write_as_replica() { pg::set_scoped("session_replication_role", "replica"); }

void end_preparation(const Preparation& preparation) {
  const Oid target = preparation.target;
  if (!query("SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgname = $2", {target, kLogTrigger}).empty()) {
    const pg::AsOwner owner(target);
    pg::execute(std::string("DROP TRIGGER ") + kLogTrigger + " ON " + pg::relation_name(target));
  }
  remove_job(target, kCheckJob);
  for (const std::string& index : preparation.indexes) remove_job(target, index);
  for (const RowCheck& check : checks_with_parent(target)) delete_check(check);
  for (const char* table : {"prepared_target", "row_check", "suspect_rows"}) {
    execute(std::string("DELETE FROM mysql_cdc.") + table + " WHERE target = $1::oid", {target});
  }
}

std::optional<Preparation> undo_preparation(Oid target) {
  std::optional<Preparation> preparation = find_preparation(target);
  if (!preparation) return std::nullopt;
  end_preparation(*preparation);
  if (!relation_exists(target)) return preparation;
  for (const pg::Record& index : query("SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
                                       " WHERE indrelid = $1 AND relname = ANY ($2::name[])",
                                       {target, preparation->indexes})) {
    const pg::AsOwner owner(target);
    pg::execute("DROP INDEX " + pg::relation_name(index.oid(0)));
  }
  if (preparation->parking != 0) unpark_rows(*preparation);
  drop_unused_folds(target);
  return preparation;
}

void undo_preparation_of_mapping(int mapping) {
  if (catalog_mismatch()) return;
  for (const pg::Record& row :
       query("SELECT target::oid FROM mysql_cdc.mapping JOIN mysql_cdc.prepared_target USING (target) WHERE id = $1",
             {mapping})) {
    undo_preparation(row.oid(0));
  }
}

void record_fold(const std::string& signature) {
  execute(R"(
      INSERT INTO mysql_cdc.owned_fold
      SELECT nspname, proname, sha256(convert_to(prosrc, 'UTF8'))
      FROM pg_proc f JOIN pg_namespace n ON n.oid = pronamespace WHERE f.oid = $1::text::regprocedure
      ON CONFLICT (schema_name, name) DO UPDATE SET body_digest = excluded.body_digest)",
          {signature});
}

bool is_owned_fold(Oid function) { return !query("SELECT" + kOwnedFolds + " WHERE f.oid = $1", {function}).empty(); }

void rename_schema_of_folds(const std::string& from, const std::string& to) {
  execute("DELETE FROM mysql_cdc.owned_fold WHERE schema_name = $1", {to});  // left by a schema that was dropped
  execute("UPDATE mysql_cdc.owned_fold SET schema_name = $2 WHERE schema_name = $1", {from, to});
}

// A stored check calls such a function too, though PostgreSQL records no dependency for it.
void drop_unused_folds(Oid target) {
  for (const pg::Record& function : query("SELECT f.oid::regprocedure, nspname, proname" + kOwnedFolds + R"(
      JOIN pg_class c ON relnamespace = pronamespace AND relowner = proowner
      WHERE c.oid = $1
        AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = f.tableoid AND refobjid = f.oid)
        AND NOT EXISTS (SELECT FROM mysql_cdc.prepared_target JOIN pg_class other ON other.oid = target
                        WHERE other.relnamespace = c.relnamespace))",
                                          {target})) {
    execute("DELETE FROM mysql_cdc.owned_fold WHERE schema_name = $1 AND name = $2",
            {function.text(1), function.text(2)});
    const pg::AsOwner owner(target);
    pg::execute("DROP FUNCTION " + function.text(0));
  }
}

std::vector<RowCheck> checks_of(Oid target) { return select_checks("target", target); }

std::vector<RowCheck> checks_with_parent(Oid parent) { return select_checks("parent", parent); }

void insert_check(const RowCheck& check) {
  execute(
      "INSERT INTO mysql_cdc.row_check (target, parent, is_marks, condition, scan, orphans)"
      " VALUES ($1::oid, $2::oid, $3, $4, $5, $6)",
      {check.target, nullable_oid(check.parent), check.is_marks, check.condition, check.scan, check.orphans});
}

void update_check(const RowCheck& check) {
  execute("UPDATE mysql_cdc.row_check SET fingerprint = $2, has_failed = $3 WHERE id = $1",
          {check.id, check.fingerprint, check.has_failed});
}

void delete_check(const RowCheck& check) {
  execute("DELETE FROM mysql_cdc.row_check WHERE id = $1", {check.id});
  clear_suspects(check);
}

std::optional<Suspects> read_suspects(Oid target, std::int64_t check, std::int64_t after) {
  const pg::Record row = query(R"(
      WITH entries AS (
        SELECT *, sum(size) OVER (ORDER BY id) - size AS before
        FROM (SELECT id, tids, lost_keys, cardinality(tids) + jsonb_array_length(lost_keys) AS size
              FROM mysql_cdc.suspect_rows WHERE target = $1::oid AND check_id = $2 AND id > $3 ORDER BY id LIMIT 500) first
      ), taken AS (SELECT * FROM entries WHERE before < $4)
      SELECT coalesce(array_agg(id::text), '{}'), max(id), ARRAY(SELECT DISTINCT unnest(tids) FROM taken),
             (SELECT jsonb_agg(DISTINCT key) FROM taken, jsonb_array_elements(lost_keys) key)
      FROM taken)",
                               {target, check, after, static_cast<int>(kRowsPerEntry)})[0];
  if (row.is_null(1)) return std::nullopt;
  return Suspects{row.texts(0), row.integer(1), row.text(2), row.text(3)};
}

void add_suspects(Oid target, std::int64_t check, const std::vector<std::string>& tids, const std::string& lost_keys) {
  execute("INSERT INTO mysql_cdc.suspect_rows (target, check_id, tids, lost_keys) VALUES ($1::oid, $2, $3, $4)",
          {target, check, tids, lost_keys});
}

void delete_suspects(Oid target, std::int64_t check, const Suspects& suspects) {
  execute("DELETE FROM mysql_cdc.suspect_rows WHERE target = $1::oid AND check_id = $2 AND id = ANY ($3)",
          {target, check, suspects.ids});
}

void clear_suspects(const RowCheck& check) {
  execute("DELETE FROM mysql_cdc.suspect_rows WHERE target = $1::oid AND check_id = $2", {check.target, check.id});
}

std::vector<Oid> targets_with_suspects(SourceId source, bool unchecked) {
  std::vector<Oid> targets;
  for (const pg::Record& row :
       query(std::string("SELECT target::oid FROM mysql_cdc.prepared_target p WHERE source_id = $1 AND EXISTS ("
                         "SELECT FROM mysql_cdc.suspect_rows s WHERE s.target = p.target AND check_id ") +
                 (unchecked ? "=" : ">") + " 0 OFFSET 0)",
             {source})) {
    targets.push_back(row.oid(0));
  }
  return targets;
}

std::int64_t first_unchecked(SourceId source) { return unchecked_at_end(source, "min"); }

std::int64_t last_unchecked(SourceId source) { return unchecked_at_end(source, "max"); }

bool has_open_check_job(SourceId source) {
  return !query("SELECT FROM mysql_cdc.job WHERE source_id = $1 AND name = $2 AND failure IS NULL LIMIT 1",
                {source, kCheckJob})
              .empty();
}

}  // namespace cdc::catalog
