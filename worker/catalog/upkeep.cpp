// The tables owned_index and target_notes, and the columns of mapping_progress that ask for upkeep.
#include "worker/catalog/upkeep.h"

#include <utility>

#include "worker/catalog/access.h"
#include "worker/catalog/jobs.h"
#include "worker/catalog/preparation.h"
#include "worker/catalog/version.h"

namespace cdc::catalog {
namespace {

bool has_upkeep_hint = false;

// With "+ 0", no plan goes through all of the source's mappings by their index.
constexpr const char* kOfSourceAndTarget =
    " mapping_id = ANY (ARRAY(SELECT id FROM mysql_cdc.mapping WHERE source_id + 0 = $1 AND target = $2::oid))";
constexpr const char* kDueOfSource =
    " FROM mysql_cdc.mapping_progress JOIN LATERAL (SELECT * FROM mysql_cdc.mapping WHERE id = mapping_id OFFSET 0)"
    " mapping ON source_id = $1 WHERE upkeep_due";

const char* stored_name(IndexPurpose purpose) { return purpose == IndexPurpose::kQuery ? "query" : "history"; }

}  // namespace

void request_upkeep(int mapping) {
  execute("UPDATE mysql_cdc.mapping_progress SET upkeep_due = true WHERE mapping_id = $1 AND NOT upkeep_due",
          {mapping});
  hint_at_upkeep();
}

void note_first_copy_ended(int mapping) {
  execute("UPDATE mysql_cdc.mapping_progress SET upkeep_due = true, analyze_due = true WHERE mapping_id = $1",
          {mapping});
  hint_at_upkeep();
}

void end_upkeep(int mapping) {
  undo_preparation_of_mapping(mapping);
  if (catalog_mismatch()) return;  // the drop trigger deletes mappings from any version's tables
  for (const pg::Record& row : query(R"(
      SELECT source_id, target::oid, (SELECT o.id FROM mysql_cdc.mapping o
                                      WHERE o.target = m.target AND o.source_id + 0 = m.source_id AND o.id <> m.id
                                      LIMIT 1)
      FROM mysql_cdc.mapping m WHERE id = $1 AND target IS NOT NULL)",
                                     {mapping})) {
    if (row.is_null(2)) {
      remove_jobs(static_cast<SourceId>(row.integer(0)), row.oid(1));
    } else {
      request_upkeep(static_cast<int>(row.integer(2)));
    }
  }
}

void hint_at_upkeep() { has_upkeep_hint = true; }

bool take_upkeep_hint() { return std::exchange(has_upkeep_hint, false); }

std::optional<DueUpkeep> next_due_upkeep(SourceId source, int after_mapping) {
  const auto rows =
      query("SELECT id, target::oid" + std::string(kDueOfSource) + " AND mapping_id > $2 ORDER BY mapping_id LIMIT 1",
            {source, after_mapping});
  if (rows.empty()) return std::nullopt;
  return DueUpkeep{static_cast<int>(rows[0].integer(0)), rows[0].oid(1)};
}

std::vector<int> mappings_with_upkeep_due(SourceId source) {
  std::vector<int> ids;
  for (const pg::Record& row : query("SELECT id" + std::string(kDueOfSource) + " ORDER BY mapping_id", {source})) {
    ids.push_back(static_cast<int>(row.integer(0)));
  }
  return ids;
}

void clear_upkeep(SourceId source, const DueUpkeep& due) {
  const std::string update = "UPDATE mysql_cdc.mapping_progress SET upkeep_due = false WHERE upkeep_due AND";
  if (due.target == 0) {
    execute(update + " mapping_id = $1", {due.mapping});
  } else {
    execute(update + kOfSourceAndTarget, {source, due.target});
  }
}

bool is_in_first_copy(SourceId source, Oid target) {
  return !query("SELECT FROM mysql_cdc.mapping_progress WHERE NOT copied AND NOT dropped AND failure IS NULL AND" +
                    std::string(kOfSourceAndTarget) + " LIMIT 1",
                {source, target})
              .empty();
}

bool take_analyze_due(SourceId source, Oid target) {
  return execute("UPDATE mysql_cdc.mapping_progress SET analyze_due = false WHERE analyze_due AND" +
                     std::string(kOfSourceAndTarget),
                 {source, target}) != 0;
}

std::vector<OwnedIndex> owned_indexes(Oid target) {
  std::vector<OwnedIndex> indexes;
  for (const pg::Record& row : query("SELECT name, source_index FROM mysql_cdc.owned_index"
                                     " WHERE target = $1::oid AND purpose = 'mapping' ORDER BY name",
                                     {target})) {
    indexes.push_back({row.text(0), row.text(1)});
  }
  return indexes;
}

void record_index(Oid target, const OwnedIndex& index) {
  execute(
      "INSERT INTO mysql_cdc.owned_index VALUES ($1::oid, $2, $3)"
      " ON CONFLICT (target, name) DO UPDATE SET source_index = excluded.source_index, purpose = excluded.purpose",
      {target, index.name, index.source_index});
}

void forget_index(Oid target, const std::string& name) {
  execute("DELETE FROM mysql_cdc.owned_index WHERE target = $1::oid AND name = $2", {target, name});
}

bool is_index_name_reserved(Oid table, const std::string& name) {
  return !query(R"(
      SELECT FROM mysql_cdc.owned_index
      WHERE name = $2 AND (SELECT relnamespace FROM pg_class WHERE oid = target)
                        = (SELECT relnamespace FROM pg_class WHERE oid = $1))",
                {table, name})
              .empty();
}

bool is_index_for(IndexPurpose purpose, Oid table, const std::string& name) {
  return !query("SELECT FROM mysql_cdc.owned_index WHERE target = $1::oid AND name = $2 AND purpose = $3",
                {table, name, stored_name(purpose)})
              .empty();
}

void record_index_for(IndexPurpose purpose, Oid table, const std::string& name) {
  forget_index(table, name);
  execute("INSERT INTO mysql_cdc.owned_index VALUES ($1::oid, $2, '', $3)", {table, name, stored_name(purpose)});
}

void record_index_rename(Oid table, const std::string& from, const std::string& to) {
  execute("UPDATE mysql_cdc.owned_index SET name = $3 WHERE target = $1::oid AND name = $2 AND purpose <> 'mapping'",
          {table, from, to});
}

void forget_renamed_index(const std::string& former_name) {
  execute(R"(
      DELETE FROM mysql_cdc.owned_index WHERE name = $1 AND purpose <> 'mapping' AND NOT EXISTS (
        SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = target AND relname = $1::name))",
          {former_name});
}

TargetNotes target_notes(Oid target) {
  const auto rows = query("SELECT comments, omissions FROM mysql_cdc.target_notes WHERE target = $1::oid", {target});
  return rows.empty() ? TargetNotes{} : TargetNotes{rows[0].texts(0), rows[0].texts(1)};
}

void store_target_notes(Oid target, const TargetNotes& notes) {
  execute(
      "INSERT INTO mysql_cdc.target_notes VALUES ($1::oid, $2, $3)"
      " ON CONFLICT (target) DO UPDATE SET comments = excluded.comments, omissions = excluded.omissions",
      {target, notes.comments, notes.omissions});
}

std::vector<Oid> targets_without_notes(SourceId source) {
  std::vector<Oid> targets;
  for (const pg::Record& row :
       query("SELECT DISTINCT target::oid" + std::string(kDueOfSource) +
                 " AND created AND kind <> 'link' AND target IS NOT NULL"
                 " AND NOT EXISTS (SELECT FROM mysql_cdc.target_notes n WHERE n.target = mapping.target)",
             {source})) {
    targets.push_back(row.oid(0));
  }
  return targets;
}

// A user who drops one of the extension's indexes may give its name to one of their own.
void forget_dropped_indexes() {
  execute(R"(
      DELETE FROM mysql_cdc.owned_index i USING pg_event_trigger_dropped_objects() d
      WHERE i.name = ANY (ARRAY(SELECT object_name COLLATE "default" FROM pg_event_trigger_dropped_objects()))
        AND d.object_type = 'index' AND i.name = d.object_name
        AND d.schema_name = (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                             WHERE c.oid = i.target)
        AND NOT EXISTS (SELECT FROM mysql_cdc.job j WHERE j.target = i.target AND j.name = i.name))");
}

void forget_upkeep_of_dropped_tables() {
  for (const std::string table : {"job", "owned_index", "target_notes"}) {
    execute("DELETE FROM mysql_cdc." + table +
            " WHERE target = ANY (ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()"
            " WHERE classid = 'pg_class'::regclass AND objsubid = 0))");
  }
}

}  // namespace cdc::catalog
