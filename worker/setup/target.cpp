// Two tables whose names become one in PostgreSQL are never merged into one target: one gets a numbered name.
#include "worker/setup/target.h"

#include <algorithm>

#include "worker/catalog/owned.h"
#include "worker/catalog/upkeep.h"
#include "worker/catalog/usage.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/column_names.h"
#include "worker/setup/columns.h"
#include "worker/setup/excluded_columns.h"
#include "worker/setup/history.h"
#include "worker/setup/indexes.h"
#include "worker/setup/locks.h"
#include "worker/setup/marks.h"
#include "worker/setup/names.h"
#include "worker/setup/owned_indexes.h"
#include "worker/setup/rights.h"
#include "worker/setup/shard_columns.h"
#include "worker/setup/type_settings.h"
#include "worker/transform/cast_rules.h"
#include "worker/transform/projection.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <storage/lmgr.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;

// Free space on each page lets updates be HOT updates.
constexpr int kFillFactor = 90;

constexpr const char* kNameAnother = "Name another target.";
constexpr const char* kRenameOrNameAnother = "Rename it, or name another target.";

// Partitions, and the tables that they belong to, hold the same rows.
void require_no_overlap(Oid target) {
  for (const auto& row : pg::query("SELECT relid::oid FROM pg_partition_tree($1::oid) UNION SELECT relid::oid FROM "
                                   "pg_partition_ancestors($1::oid)",
                                   {target})) {
    if (row.oid(0) == target || catalog::target_mappings(row.oid(0)).empty()) continue;
    throw pg::Error(ERRCODE_DUPLICATE_OBJECT,
                    pg::relation_name(target) + " shares its rows with the target " + pg::relation_name(row.oid(0)),
                    "One is a partition of the other.", kNameAnother);
  }
}

void require_no_rows(const catalog::Source& source, const Mapping& mapping, bool only_this_shard) {
  const std::string target = pg::relation_name(mapping.target);
  const std::string rows = only_this_shard ? catalog::shard_condition(source.name, mapping.table) : "true";
  if (!has_row(mapping.target, rows)) return;
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "target table " + target + " already holds rows",
                  "Those that " + schema::display(mapping.table) + " lacks would count as deleted.",
                  "Pass adopt => true to keep the rows and bring them in line with the source, or empty the table.");
}

void require_key_for_foreign_table(const Mapping& mapping, const schema::Table& table) {
  if (schema::key_index(table) != nullptr || !has_foreign_rows(mapping.target)) return;
  throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                  schema::display(table.name) + " has no key, and " + pg::relation_name(mapping.target) +
                      " keeps rows in a foreign table",
                  "", "Give the source table a primary key, or name a local target.");
}

void use_existing(Mapping& mapping, const schema::Table& table) {
  mapping.columns = match_columns(mapping, table);
  require_key_for_foreign_table(mapping, table);
  if (schema::key_index(table) == nullptr) suggest_keyless_index(mapping);
}

void require_same_key(const Mapping& shard, const std::vector<std::string>& key) {
  const auto indexes = indexes_of(shard.target);
  const auto is_key = [&](const TargetIndex& index) {
    return index.finds_one_row && std::ranges::is_permutation(index.columns, key);
  };
  if (key.empty() ? std::ranges::none_of(indexes, &TargetIndex::primary) : std::ranges::any_of(indexes, is_key)) return;
  throw pg::Error(
      ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
      schema::display(shard.table) + " does not have the key of the other tables in " + pg::relation_name(shard.target),
      key.empty() ? "It has no key." : "Its rows would be found by (" + column_list(key) + ").",
      "Give it their key and call resync, or leave it out of the route's pattern.");
}

// Adds a shard to a route's existing target. All shards share its delete mode, marks and history.
void join_shards(const catalog::Source& source, Mapping& mapping, const std::vector<Mapping>& shards,
                 const schema::Table& table) {
  const Mapping& first = shards.front();
  mapping.created = first.created;
  mapping.on_delete = first.on_delete;
  mapping.deleted_column = first.deleted_column;
  mapping.deleted_at_column = first.deleted_at_column;
  mapping.history = first.history;
  mapping.settings.casts = first.settings.casts;  // the rule's have not followed renamed columns
  require_may_write(mapping.owner, mapping.target, privileges_for(mapping.on_delete));
  if (mapping.history != InvalidOid) require_may_write(mapping.owner, mapping.history, {"INSERT"});
  make_room_for_columns(mapping, table);
  const TargetColumns layout = target_columns_of(mapping, table);
  if (!mapping.created) {
    if (pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.target))) widen_columns(mapping, layout);
    return use_existing(mapping, table);
  }

  add_missing_columns(mapping, layout);
  widen_columns(mapping, layout);
  mapping.columns = match_columns(mapping, table);
  require_same_key(mapping, target_key(mapping, layout));
  ensure_lookup_indexes(mapping, table);

  // The first shard of another source needs grants for that source's writer.
  if (std::ranges::count(shards, source.id, &Mapping::source) > 0 ||
      !pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.target))) {
    return;
  }
  grant_to_writer(mapping.owner, source.writer, mapping.target, privileges_for(mapping.on_delete));
  if (mapping.history != InvalidOid) grant_to_writer(mapping.owner, source.writer, mapping.history, {"INSERT"});
}

void add_marks_and_history(const catalog::Source& source, Mapping& mapping, const catalog::MappingOptions& options) {
  std::vector<std::string> written;
  for (const auto& pair : mapping.columns) written.push_back(pair.target);
  // Rows that an earlier mapping marked stay marked, whatever the mode is now.
  MarkNames names = mapping.created ? MarkNames{} : leftover_marks(mapping.target, written);
  const MarkNames wanted = usable_marks(mapping, {options.deleted_column, options.deleted_at_column});
  if (!wanted.deleted.empty()) names.deleted = wanted.deleted;
  if (!wanted.deleted_at.empty()) names.deleted_at = wanted.deleted_at;
  if (options.on_delete == catalog::OnDelete::kSoft || !names.deleted.empty() || !names.deleted_at.empty()) {
    ensure_marks(mapping, names, written);
  }
  if (options.history) mapping.history = ensure_history({source}, mapping);
}

}  // namespace

void require_plain_table(Oid relation) {
  const std::string name = pg::relation_name(relation);
  const auto facts = pg::query(R"(
      SELECT relkind IN ('r', 'p', 'f'), pg_describe_object(tableoid, oid, 0), relpersistence = 't',
             relpersistence = 'u' OR EXISTS (SELECT FROM pg_partition_tree(c.oid) JOIN pg_class p ON p.oid = relid
                                             WHERE p.relpersistence = 'u'),
             relkind <> 'p' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
      FROM pg_class c WHERE oid = $1)",
                               {relation})
                         .at(0);
  if (!facts.boolean(0))
    throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, facts.text(1) + " is not a table", "", kRenameOrNameAnother);
  if (facts.boolean(2)) {
    throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, name + " is a temporary table", "The worker cannot reach it.",
                    kNameAnother);
  }
  require_target_schema(name_of(relation).schema);
  if (facts.boolean(3)) {
    throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, name + " is unlogged, or has a partition that is",
                    "A crash would empty it, while the source's position stayed.",
                    "Run ALTER TABLE ... SET LOGGED on it.");
  }
  if (facts.boolean(4)) {
    throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, "other tables inherit from " + name,
                    "Its unique index does not cover their rows.", "Use a partitioned table, or name another target.");
  }
}

std::vector<Mapping> require_usable_target(const Request& request, Oid target) {
  require_plain_table(target);
  require_may_write(request.owner, target, privileges_for(request.options.on_delete));
  if (catalog::traits_of(request.kind).shares_target) lock_shards(target);
  // Keeps another source from mapping it at the same time, and lets its rows be read and written.
  pg::call([&] { LockRelationOid(target, ShareUpdateExclusiveLock); });

  const std::string name = pg::relation_name(target);
  auto mappings = catalog::target_mappings(target);
  if (!mappings.empty() && (!catalog::traits_of(request.kind).shares_target || !mappings[0].shares_target())) {
    throw pg::Error(ERRCODE_DUPLICATE_OBJECT, name + " is already the target of " + schema::display(mappings[0].table),
                    "A target has one source table, or only routes.",
                    "Name another target with add_table, or first run: SELECT mysql_cdc.remove_table(" +
                        pg::quote_text(name) + ");");
  }
  if (catalog::is_history(target)) {
    throw pg::Error(ERRCODE_DUPLICATE_OBJECT, name + " is the history of another target", "", kRenameOrNameAnother);
  }
  require_no_overlap(target);
  return mappings;
}

void create_target(Mapping& mapping, const RelationName& name, const schema::Table& table) {
  TargetColumns layout = target_columns_of(mapping, table);
  for (auto& column : layout.columns) {
    if (column.chosen) column.chosen = type_for_new_column(name, mapping.owner, column);
  }
  std::string definition = column_definitions(mapping, layout);
  mapping.columns.clear();
  for (const auto& column : layout.columns) mapping.columns.push_back({column.source, column.name});
  if (!layout.key.empty()) definition += ", PRIMARY KEY (" + column_list(target_key(mapping, layout)) + ")";
  const std::string hint = how_to_grant_create(name.schema, mapping.owner);
  try {
    const pg::AsRole role(mapping.owner);
    pg::execute("CREATE TABLE " + quoted(name) + " (" + definition +
                ") WITH (fillfactor = " + std::to_string(kFillFactor) + ")");
  } catch (pg::Error& error) {
    if (error.sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE) error.hint = hint;
    throw;
  }
  mapping.target = find_relation(name);
  mapping.created = true;
  catalog::record_key_indexes(mapping.target, {});
  catalog::record_former_columns(mapping.target, {});
  if (!mapping.is_internal()) catalog::store_target_notes(mapping.target, {});
  ensure_lookup_indexes(mapping, table);
}

Mapping map_table(const catalog::Source& source, const Request& request, const schema::Table& table) {
  if (!request.query.empty()) transform::require_query_table(request.query, table.name);
  Mapping mapping;
  mapping.source = source.id;
  mapping.rule = request.rule;
  mapping.kind = request.kind;
  mapping.table = table.name;
  mapping.owner = request.owner;
  mapping.lowercase = request.options.lowercase;
  mapping.query = request.query;
  mapping.on_delete = request.options.on_delete;
  mapping.settings = request.options.settings;
  if (!mapping.shares_target()) mapping.settings.casts = transform::casts_for_table(mapping.settings.casts, table.name);
  resolve_exclusions(mapping, table, request.target.name);
  const RelationName name =
      request.named_after_table ? claim_target_name(mapping, request.target, request.options.adopt) : request.target;
  mapping.target = find_relation(name);

  if (mapping.target == InvalidOid) {
    ensure_schema(name.schema, mapping.owner);
    create_target(mapping, name, table);
    grant_to_writer(mapping.owner, source.writer, mapping.target, privileges_for(mapping.on_delete));
    add_marks_and_history(source, mapping, request.options);
  } else {
    const auto shards = require_usable_target(request, mapping.target);
    if (shards.empty()) {
      use_existing(mapping, table);
      check_existing_types(mapping, table);
    } else {
      join_shards(source, mapping, shards, table);
    }
    if (!request.options.adopt) require_no_rows(source, mapping, !shards.empty());
    if (shards.empty()) add_marks_and_history(source, mapping, request.options);
    require_defaults(mapping);
    if (shards.empty()) accept_existing_target(mapping);
  }
  mapping.settings.copy_indexes = mapping.settings.copy_indexes.value_or(mapping.created);
  mapping.id = catalog::insert_mapping(mapping);
  start_exclusions(mapping, table);
  if (mapping.shares_target()) place_all_shards(mapping);
  return mapping;
}

}  // namespace cdc::setup
