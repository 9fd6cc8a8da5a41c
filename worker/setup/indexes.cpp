// A key is indexed by the first of these that the rows allow: a primary key; a unique "stand-in" index, if marked or
// kept rows have NULL in it; a unique index on digests, if a value is too long for a B-tree. While the shards of a
// route have different keys, each key has a non-unique "interim" index instead.
#include "worker/setup/indexes.h"

#include <algorithm>
#include <cassert>
#include <set>
#include <span>

#include "worker/catalog/tracked.h"
#include "worker/catalog/upkeep.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/setup/columns.h"
#include "worker/setup/locks.h"
#include "worker/setup/long_indexes.h"
#include "worker/setup/owned_indexes.h"
#include "worker/setup/relation.h"
#include "worker/setup/replica_identity.h"
#include "worker/setup/rights.h"
#include "worker/store/keyless.h"
#include "worker/store/size_limits.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <commands/defrem.h>
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;
using Names = std::vector<std::string>;

// In the name of a unique index that stands in for the primary key.
constexpr const char* kStandInLabel = "cdc_key";
// In the name of an index that finds the rows of some shards, while others have another key.
constexpr const char* kInterimLabel = "cdc_interim";

bool same_columns(const Names& a, const Names& b) { return std::ranges::is_permutation(a, b); }

bool leads_with(const TargetIndex& index, const Names& columns) {
  return index.finds_rows && index.columns.size() >= columns.size() &&
         std::ranges::is_permutation(std::span(index.columns).first(columns.size()), columns);
}

// Builds a B-tree, and returns false if a row has values that are too long for it.
bool try_btree(const std::function<void()>& build) {
  try {
    pg::subtransaction(build);
    return true;
  } catch (const pg::Error& error) {
    if (!store::is_index_entry_too_big(error)) throw;
    return false;
  }
}

void create_index(const Mapping& mapping, const Names& columns) {
  const std::string sql = "CREATE INDEX ON " + pg::relation_name(mapping.target) + " (" + column_list(columns) + ")";
  if (!try_btree([&] { run_as_owner(mapping, {sql}); })) run_as_owner(mapping, hash_index_sql(mapping, columns));
}

// A free name for an index that stands in for the primary key, which is recorded as the extension's own.
std::string labelled_name(const Mapping& mapping, const char* label) {
  const std::string table = name_of(mapping.target).name;
  const std::string name = pg::call(
      [&] { return ChooseRelationName(table.c_str(), nullptr, label, get_rel_namespace(mapping.target), true); });
  record_stand_in(mapping.target, name);
  return pg::quote_name(name);
}

void create_stand_in(const Mapping& mapping, const Names& key) {
  alter_target(mapping,
               "ADD CONSTRAINT " + labelled_name(mapping, kStandInLabel) + " UNIQUE (" + column_list(key) + ")");
}

void create_digest_index(const Mapping& mapping, const Names& key, Uniqueness uniqueness) {
  const char* label = uniqueness == Uniqueness::kUnique ? kStandInLabel : kInterimLabel;
  run_as_owner(mapping, digest_index_sql(mapping, labelled_name(mapping, label), key, uniqueness));
}

bool is_key(const TargetIndex& index) { return index.primary || (index.finds_one_row && index.stands_in); }

bool is_interim(const TargetIndex& index) { return !index.finds_one_row && index.stands_in; }

void drop_index(const Mapping& mapping, const TargetIndex& index) {
  run_as_owner(mapping, {"DROP INDEX " + quoted({name_of(mapping.target).schema, index.name})});
}

// Shards get the same ALTER at different times, so a route's target may need several keys for a while.
std::vector<Names> keys_of_other_shards(const Mapping& mapping) {
  std::set<Names> keys;
  for (const auto& other : catalog::target_mappings(mapping.target)) {
    if (other.id == mapping.id || other.dropped) continue;
    if (const auto tracked = catalog::find_tracked(other.source, other.table)) {
      keys.insert(target_key(other, target_columns_of(other, tracked->table)));
    }
  }
  return {keys.begin(), keys.end()};
}

void drop_key(const Mapping& mapping, const TargetIndex& index) {
  if (index.constraint.empty()) return drop_index(mapping, index);
  std::string actions = "DROP CONSTRAINT " + pg::quote_name(index.constraint);
  if (index.primary) {
    for (const auto& column : index.columns) actions += ", ALTER " + pg::quote_name(column) + " DROP NOT NULL";
  }
  alter_target(mapping, actions);
}

void add_plain_key(const Mapping& mapping, const Names& key) {
  try {
    return pg::subtransaction([&] { alter_target(mapping, "ADD PRIMARY KEY (" + column_list(key) + ")"); });
  } catch (const pg::Error& error) {
    // Rows that are marked or kept may be older than a column of the key.
    if (error.sqlstate != ERRCODE_NOT_NULL_VIOLATION) throw;
  }
  create_stand_in(mapping, key);
}

void add_key(const Mapping& mapping, const Names& key) {
  assert(mapping.created && !key.empty());
  const std::string target = pg::relation_name(mapping.target);
  try {
    if (!try_btree([&] { add_plain_key(mapping, key); })) create_digest_index(mapping, key, Uniqueness::kUnique);
  } catch (pg::Error& error) {
    if (error.sqlstate == ERRCODE_UNIQUE_VIOLATION) {
      error.hint = "The source's key is now (" + column_list(key) + "), which rows in " + target +
                   " share. Move or remove those that the source no longer has, for example with purge_deleted.";
    }
    throw;
  }
}

// A unique index on one shard's key would refuse rows of another.
void index_each_key(const Mapping& mapping, const std::vector<Names>& keys) {
  for (const auto& index : indexes_of(mapping.target)) {
    if (is_key(index)) drop_key(mapping, index);
  }
  for (const Names& key : keys) {
    const auto serves = [&](const auto& index) { return leads_with(index, key); };
    if (key.empty() || std::ranges::any_of(indexes_of(mapping.target), serves)) continue;
    const std::string sql = "CREATE INDEX " + labelled_name(mapping, kInterimLabel) + " ON " +
                            pg::relation_name(mapping.target) + " (" + column_list(key) + ")";
    if (!try_btree([&] { run_as_owner(mapping, {sql}); })) create_digest_index(mapping, key, Uniqueness::kNotUnique);
  }
}

void ensure_key(const Mapping& mapping, const Names& key) {
  assert(mapping.created);
  const auto indexes = indexes_of(mapping.target);
  const auto serves = [&](const auto& index) { return index.finds_one_row && same_columns(index.columns, key); };
  const bool present = std::ranges::any_of(indexes, serves);
  if (present && std::ranges::none_of(indexes, [&](const auto& index) { return is_key(index) && !serves(index); })) {
    return;
  }

  auto keys = keys_of_other_shards(mapping);
  if (!std::ranges::all_of(keys, [&](const auto& other) { return same_columns(other, key); })) {
    keys.push_back(key);
    return index_each_key(mapping, keys);
  }
  for (const auto& index : indexes) {
    if (is_key(index) && !serves(index)) drop_key(mapping, index);
    if (is_interim(index)) drop_index(mapping, index);
  }
  if (present || key.empty()) return;
  drop_keyless_index(mapping);
  add_key(mapping, key);
}

// One index must serve all shards of a route, so it takes only the columns that each of them writes.
Names written_columns(const Mapping& mapping) {
  Names columns;
  for (const auto& pair : mapping.columns) columns.push_back(pair.target);
  if (!mapping.shares_target()) return columns;
  for (const auto& shard : catalog::target_mappings(mapping.target)) {
    if (shard.id == mapping.id || shard.dropped) continue;
    std::erase_if(columns, [&](const std::string& column) {
      return std::ranges::count(shard.columns, column, &catalog::ColumnPair::target) == 0;
    });
  }
  columns.insert(columns.begin(), {catalog::kRouteSourceColumn, catalog::kRouteTableColumn});
  return columns;
}

// The target's columns of each cascading foreign key.
std::vector<Names> cascading_columns(const Mapping& mapping, const schema::Table& table) {
  std::vector<Names> keys;
  for (const auto& key : table.foreign_keys) {
    if (!key.cascades() || !mapping.query.empty()) continue;
    Names columns;
    for (const auto& name : key.columns) {
      const auto place = schema::find_column(table, name);
      columns.push_back(place ? target_column(mapping, table.columns[*place].name) : "");
    }
    if (std::ranges::count(columns, "") == 0) keys.push_back(std::move(columns));
  }
  return keys;
}

void index_foreign_keys(const Mapping& mapping, const schema::Table& table) {
  for (const Names& columns : cascading_columns(mapping, table)) {
    if (has_hash_index(mapping.target, columns)) continue;
    const auto before = indexes_of(mapping.target);
    if (std::ranges::any_of(before, [&](const auto& index) { return leads_with(index, columns); })) continue;
    create_index(mapping, columns);
    if (mapping.is_internal()) continue;
    for (const TargetIndex& index : indexes_of(mapping.target)) {
      if (std::ranges::count(before, index.name, &TargetIndex::name) != 0) continue;
      catalog::record_index(mapping.target, {index.name, ""});
    }
  }
}

}  // namespace

void run_as_owner(const Mapping& mapping, const std::vector<std::string>& statements) {
  if (statements.empty()) return;
  require_may_alter(mapping);
  // CREATE INDEX does not block readers, so it needs no AccessExclusiveLock.
  if (!std::ranges::all_of(statements, [](const auto& statement) { return statement.starts_with("CREATE "); })) {
    lock_for_ddl(mapping.target);
  }
  const pg::AsRole role(pg::relation_owner(mapping.target));
  for (const auto& statement : statements) pg::execute(statement);
}

bool is_index_on_key(const TargetIndex& index) { return is_key(index) || is_interim(index); }

bool replace_key_by_digests(const Mapping& mapping, const TargetIndex& index) {
  if (!is_index_on_key(index)) return false;
  drop_key(mapping, index);
  create_digest_index(mapping, index.columns, is_key(index) ? Uniqueness::kUnique : Uniqueness::kNotUnique);
  return true;
}

void drop_expression_indexes(const Mapping& mapping, const std::string& column) {
  drop_keyless_index(mapping);
  drop_owned_indexes_for_retype(mapping, column);
  if (mapping.created) run_as_owner(mapping, drop_digest_indexes_sql(mapping.target, column));
}

void require_key_index(Oid target, const Names& key) {
  // PostgreSQL allows no unique index over foreign tables.
  if (key.empty() || has_foreign_rows(target)) return;
  const bool partitioned = !pg::query("SELECT FROM pg_partitioned_table WHERE partrelid = $1", {target}).empty();
  // A partitioned table's unique index has to include the partition's columns.
  const auto serves = [&](const TargetIndex& index) {
    return partitioned ? leads_with(index, key) : index.finds_one_row && same_columns(index.columns, key);
  };
  const auto indexes = indexes_of(target);
  if (std::ranges::any_of(indexes, serves)) return;

  Names fix = key;
  for (const auto& row : pg::query(R"(
      SELECT attname FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum = ANY (partattrs)
      WHERE partrelid = $1 ORDER BY attnum)",
                                   {target})) {
    if (std::ranges::count(fix, row.text(0)) == 0) fix.push_back(row.text(0));
  }
  const std::string name = pg::relation_name(target);
  const char* constraint = std::ranges::any_of(indexes, &TargetIndex::primary) ? "UNIQUE" : "PRIMARY KEY";
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "target table " + name + " has no unique index on (" + column_list(key) + ")",
                  "Updates and deletes from MySQL find their row by the source's key. An index that is partial or "
                  "deferrable does not serve.",
                  "Run: ALTER TABLE " + name + " ADD " + constraint + " (" + column_list(fix) + ");");
}

void suggest_keyless_index(const Mapping& mapping) {
  std::string hint;
  for (const auto& statement : store::keyless_index_sql(mapping.target, written_columns(mapping))) {
    hint += " " + statement + ";";
  }
  if (hint.empty()) return;
  pg::notice(schema::display(mapping.table) + " has no key, so each update or delete may scan " +
                 pg::relation_name(mapping.target),
             "Run:" + hint);
}

void drop_keyless_index(const Mapping& mapping) {
  if (mapping.created) run_as_owner(mapping, store::drop_keyless_index_sql(mapping.target));
}

void ensure_lookup_indexes(const Mapping& mapping, const schema::Table& table) {
  ensure_replica_identity(mapping);
  if (schema::key_index(table) == nullptr) {
    run_as_owner(mapping, store::keyless_index_sql(mapping.target, written_columns(mapping)));
  }
  index_foreign_keys(mapping, table);
}

void ensure_indexes(const Mapping& mapping, const schema::Table& table) {
  if (!mapping.created) return;
  ensure_key(mapping, target_key(mapping, target_columns_of(mapping, table)));
  ensure_lookup_indexes(mapping, table);
}

bool is_cascade_index(const Mapping& mapping, const schema::Table& table, const std::string& name) {
  const std::vector<Names> keys = mapping.created ? cascading_columns(mapping, table) : std::vector<Names>();
  if (keys.empty()) return false;
  const auto indexes = indexes_of(mapping.target);
  const auto index = std::ranges::find(indexes, name, &TargetIndex::name);
  return index != indexes.end() && std::ranges::any_of(keys, [&](const Names& key) {
           if (index->finds_rows) return same_columns(index->columns, key);
           return index->columns.size() == 1 && std::ranges::count(key, index->columns[0]) != 0 &&
                  has_hash_index(mapping.target, index->columns);
         });
}

}  // namespace cdc::setup
