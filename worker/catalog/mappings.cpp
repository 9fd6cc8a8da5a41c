// The rows of mapping and mapping_progress.
#include "worker/catalog/mappings.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "worker/catalog/access.h"
#include "worker/catalog/change_journal.h"
#include "worker/catalog/events.h"
#include "worker/catalog/history_tracks.h"
#include "worker/catalog/upkeep.h"
#include "worker/catalog/words.h"
#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

namespace cdc::catalog {
namespace {

constexpr std::array<std::string_view, 3> kOnDelete{"hard", "soft", "ignore"};

// The columns, and their values in the order of mapping_params.
std::string mapping_columns() {
  return std::string(
             "(source_id, rule_id, kind, database_name, table_name, source_table, target, owner, created, lowercase,"
             " source_columns, target_columns, query, on_delete, deleted_column, deleted_at_column, history, ") +
         kSettingsColumns + ")";
}

std::string mapping_values() {
  return "($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, " + settings_values(18) + ")";
}

template <typename T>
pg::Param null_if_empty(const T& value) {
  return value == T() ? pg::Param(std::nullopt) : pg::Param(value);
}

std::vector<pg::Param> mapping_params(const Mapping& mapping) {
  std::vector<std::string> source_columns;
  std::vector<std::string> target_columns;
  for (const ColumnPair& pair : mapping.columns) {
    source_columns.push_back(pair.source);
    target_columns.push_back(pair.target);
  }
  std::vector<pg::Param> params{mapping.source,
                                null_if_empty(mapping.rule),
                                traits_of(mapping.kind).stored_name,
                                mapping.table.database,
                                mapping.table.table,
                                schema::display(mapping.table),
                                null_if_empty(mapping.target),
                                mapping.owner,
                                mapping.created,
                                mapping.lowercase,
                                source_columns,
                                target_columns,
                                null_if_empty(mapping.query),
                                to_string(mapping.on_delete),
                                null_if_empty(mapping.deleted_column),
                                null_if_empty(mapping.deleted_at_column),
                                null_if_empty(mapping.history)};
  TargetSettings settings = mapping.settings;
  settings.copy_indexes = settings.copy_indexes.value_or(mapping.created && !mapping.is_internal());
  append_settings(settings, params);
  return params;
}

Mapping read_mapping(const pg::Record& row) {
  Mapping mapping;
  mapping.id = static_cast<MappingId>(row.integer(0));
  mapping.source = static_cast<SourceId>(row.integer(1));
  mapping.rule = static_cast<RuleId>(row.integer(2));
  mapping.kind = parse_kind(row.text(3));
  mapping.table = {row.text(4), row.text(5)};
  mapping.target = row.oid(6);
  mapping.owner = row.oid(7);
  mapping.created = row.boolean(8);
  mapping.lowercase = row.boolean(9);
  const std::vector<std::string> target_columns = row.texts(11);
  for (std::string& source_column : row.texts(10)) {
    mapping.columns.push_back({std::move(source_column), target_columns.at(mapping.columns.size())});
  }
  mapping.query = row.text(12);
  mapping.on_delete = parse_on_delete(row.text(13));
  mapping.deleted_column = row.text(14);
  mapping.deleted_at_column = row.text(15);
  mapping.history = row.oid(16);
  mapping.failure = row.text(17);
  mapping.dropped = row.boolean(18);
  mapping.settings = read_settings(row, 19);
  return mapping;
}

// A mapping of version 0.1.0 has no setting of its own. It got indexes only from a rule, and only if it was created.
constexpr const char* kCopiesIndexes =
    "coalesce(copy_indexes, created AND (SELECT r.copy_indexes FROM mysql_cdc.rule r WHERE r.id = rule_id), false)";

std::vector<Mapping> select_mappings(const std::string& condition, const std::vector<pg::Param>& params) {
  std::vector<Mapping> mappings;
  for (const pg::Record& row : catalog::query(
           "SELECT id, source_id, rule_id, kind, database_name, table_name, target::oid, owner::oid, created,"
           " lowercase, source_columns, target_columns, query, on_delete, deleted_column, deleted_at_column,"
           " history::oid, failure, dropped, " +
               selected_settings(kCopiesIndexes) +
               " FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id WHERE " + condition +
               " ORDER BY id",
           params)) {
    mappings.push_back(read_mapping(row));
  }
  return mappings;
}

}  // namespace

std::string_view to_string(OnDelete mode) { return kOnDelete.at(static_cast<std::size_t>(mode)); }

OnDelete parse_on_delete(std::string_view text) {
  return static_cast<OnDelete>(parse_word("on_delete", text, kOnDelete));
}

MappingKind parse_kind(std::string_view stored_name) {
  const auto* found = std::ranges::find(kKindTraits, stored_name, &KindTraits::stored_name);
  assert(found != kKindTraits.end());  // a CHECK constraint lists them
  return static_cast<MappingKind>(found - kKindTraits.begin());
}

std::vector<Mapping> source_mappings(SourceId source) { return select_mappings("source_id = $1", {source}); }

std::vector<Mapping> table_mappings(SourceId source, const schema::TableName& table) {
  return select_mappings("source_id = $1 AND database_name = $2 AND table_name = $3",
                         {source, table.database, table.table});
}

std::vector<Mapping> target_mappings(Oid target) { return select_mappings("target = $1::regclass", {target}); }

MappingId insert_mapping(const Mapping& mapping) {
  ChangeJournal::note(mapping.table);
  const std::vector<pg::Record> rows = catalog::query(
      "WITH added AS (INSERT INTO mysql_cdc.mapping " + mapping_columns() + " VALUES " + mapping_values() +
          " RETURNING id) INSERT INTO mysql_cdc.mapping_progress (mapping_id) TABLE added RETURNING mapping_id",
      mapping_params(mapping));
  hint_at_upkeep();
  return static_cast<MappingId>(rows.at(0).integer(0));
}

void update_mapping(const Mapping& mapping) {
  assert(mapping.id != 0);
  ChangeJournal::note(mapping.id);
  ChangeJournal::note(mapping.table);
  std::vector<pg::Param> params = mapping_params(mapping);
  params.emplace_back(mapping.id);
  catalog::execute("UPDATE mysql_cdc.mapping SET " + mapping_columns() + " = " + mapping_values() + " WHERE id = $" +
                       std::to_string(params.size()),
                   params);
  request_upkeep(mapping.id);
}

void delete_mapping(MappingId id) {
  end_upkeep(id);
  ChangeJournal::note(id);
  release_track(id);
  delete_dependents("mapping_id", id);
  execute("DELETE FROM mysql_cdc.mapping WHERE id = $1", {id});
}

std::vector<Mapping> require_target(Oid target) {
  std::vector<Mapping> mappings = target_mappings(target);
  if (mappings.empty() || mappings.front().is_internal()) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "table " + pg::relation_name(target) + " is not the target of a mapping",
                    {}, "The view mysql_cdc.tables lists the targets, and mysql_cdc.add_table() adds one.");
  }
  for (const pg::Record& row : query("SELECT name FROM mysql_cdc.source_config WHERE id IN"
                                     " (SELECT source_id FROM mysql_cdc.mapping WHERE target = $1::regclass)",
                                     {target})) {
    require_source(row.text(0));
  }
  return mappings;
}

void fail_mapping(const Mapping& mapping, const std::string& failure) {
  assert(!failure.empty());
  ChangeJournal::note(mapping.id);
  execute("UPDATE mysql_cdc.mapping_progress SET failure = $2 WHERE mapping_id = $1", {mapping.id, storable(failure)});
  log_event(mapping.source, mapping.target, EventKind::kError,
            mapping.target != 0 ? failure : schema::display(mapping.table) + ": " + failure);
}

void clear_failure(MappingId id) {
  ChangeJournal::note(id);
  execute("UPDATE mysql_cdc.mapping_progress SET failure = NULL WHERE mapping_id = $1", {id});
}

void set_dropped(MappingId id, bool dropped) {
  ChangeJournal::note(id);
  execute("UPDATE mysql_cdc.mapping_progress SET dropped = $2 WHERE mapping_id = $1", {id, dropped});
  request_upkeep(id);
}

void request_sync(const Mapping& mapping, const std::string& reason, Urgency urgency) {
  ChangeJournal::note(mapping.id);
  // A failed mapping has missed changes, so its scan must start over whatever the urgency.
  const std::vector<pg::Record> rows = query(
      "UPDATE mysql_cdc.mapping_progress p SET failure = NULL, syncs_asked = p.syncs_started + 1,"
      " sync_restart = p.syncs_started > p.syncs_done AND (p.sync_restart OR $2 OR p.failure IS NOT NULL)"
      " FROM mysql_cdc.mapping_progress was WHERE p.mapping_id = $1 AND was.mapping_id = $1"
      " AND (p.syncs_asked <= p.syncs_started OR p.failure IS NOT NULL"
      "  OR ($2 AND p.syncs_started > p.syncs_done AND NOT p.sync_restart))"
      " RETURNING was.syncs_asked <= was.syncs_started OR was.failure IS NOT NULL",
      {mapping.id, urgency == Urgency::kRestart});
  if (!rows.empty() && rows.front().boolean(0) && !reason.empty()) {
    log_event(mapping.source, mapping.target, EventKind::kResync, reason);
  }
}

std::string shard_condition(const std::string& source_name, const schema::TableName& table) {
  return std::string(kRouteSourceColumn) + " = " + pg::quote_text(source_name) + " AND " + kRouteTableColumn + " = " +
         pg::quote_text(schema::display(table));
}

void skip_copy(MappingId id) {
  ChangeJournal::note(id);
  execute("UPDATE mysql_cdc.mapping_progress SET copied = true WHERE mapping_id = $1", {id});
}

void add_counts(const std::map<MappingId, Counts>& counts) {
  if (counts.empty()) return;
  std::vector<std::string> ids, inserts, updates, deletes, replaced, dates;
  for (const auto& [id, each] : counts) {
    ids.push_back(std::to_string(id));
    inserts.push_back(std::to_string(each.inserts));
    updates.push_back(std::to_string(each.updates));
    deletes.push_back(std::to_string(each.deletes));
    replaced.push_back(std::to_string(each.replaced_values));
    dates.push_back(std::to_string(each.replaced_dates));
  }
  // The ANY condition repeats the join, so that every plan uses the index and none reads the rows of all mappings.
  execute(
      "UPDATE mysql_cdc.mapping_progress SET inserts = inserts + i, updates = updates + u, deletes = deletes + d,"
      " replaced_values = replaced_values + r, replaced_texts = replaced_texts + r - dates,"
      " replaced_dates = replaced_dates + dates FROM unnest($1::integer[], $2::bigint[],"
      " $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[]) added (id, i, u, d, r, dates)"
      " WHERE mapping_id = id AND mapping_id = ANY ($1::integer[])",
      {ids, inserts, updates, deletes, replaced, dates});
}

}  // namespace cdc::catalog
