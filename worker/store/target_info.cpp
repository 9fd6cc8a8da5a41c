// Reads a target's columns, indexes, triggers and partitions from PostgreSQL's catalog.
#include "worker/store/target_info.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/store/digest_index.h"
#include "worker/store/index_probe.h"
#include "worker/values/extension_types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/sysattr.h>
#include <access/table.h>
#include <access/transam.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_trigger.h>
#include <catalog/pg_type.h>
#include <commands/extension.h>
#include <commands/trigger.h>
#include <optimizer/optimizer.h>
#include <utils/lsyscache.h>
#include <utils/partcache.h>
#include <utils/rel.h>
#include <utils/typcache.h>
}

namespace cdc::store {
namespace {

TargetColumn read_mark(const TargetInfo& target, Relation relation, const std::string& name,
                       std::initializer_list<Oid> types, const std::string& definition) {
  const std::int16_t number = pg::call([&] { return get_attnum(target.relation, name.c_str()); });
  if (number <= 0) {
    throw pg::Error(ERRCODE_UNDEFINED_COLUMN, "target table " + target.name + " has no column " + pg::quote_name(name),
                    "Deleted rows are marked in it.",
                    "Run: ALTER TABLE " + target.name + " ADD " + pg::quote_name(name) + " " + definition + ";");
  }
  TargetColumn column = read_column(relation, number);
  if (std::ranges::count(types, pg::call([&] { return getBaseType(column.type.oid); })) == 0) {
    throw pg::Error(ERRCODE_DATATYPE_MISMATCH,
                    "column " + pg::quote_name(name) + " of target table " + target.name + " cannot hold a mark", {},
                    "Make it " + definition + ".");
  }
  return column;
}

bool is_managed_by_extension(Oid relation) {
  const auto has = [](const char* name) { return pg::call([&] { return get_extension_oid(name, true); }) != 0; };
  if (has("citus") &&
      !pg::query("SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid = $1::oid", {relation}).empty()) {
    return true;
  }
  return has("timescaledb") && !pg::query(
                                    "SELECT FROM timescaledb_information.hypertables h, pg_class c, pg_namespace n "
                                    "WHERE c.oid = $1::oid AND n.oid = c.relnamespace "
                                    "AND h.hypertable_schema = n.nspname AND h.hypertable_name = c.relname",
                                    {relation})
                                    .empty();
}

void add_partition_columns(TargetInfo& target, Relation member) {
  Bitmapset* used = pg::call([&] {
    const PartitionKey key = RelationGetPartitionKey(member);
    Bitmapset* numbers = nullptr;
    pull_varattnos(reinterpret_cast<Node*>(key->partexprs), 1, &numbers);
    for (int i = 0; i < key->partnatts; ++i) {
      if (key->partattrs[i] > 0) {
        numbers = bms_add_member(numbers, key->partattrs[i] - FirstLowInvalidHeapAttributeNumber);
      }
    }
    return numbers;
  });
  const TupleDesc descriptor = RelationGetDescr(member);
  for (int i = 0; i < descriptor->natts; ++i) {
    if (!bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, used)) continue;
    target.partition_columns.push_back(
        pg::call([&] { return get_attnum(target.relation, NameStr(TupleDescAttr(descriptor, i)->attname)); }));
  }
}

void order_by_index(TargetInfo& target, Relation index, std::span<const std::int16_t> key) {
  for (std::size_t i = 0; i < key.size(); ++i) {
    const std::size_t entry = target.key[std::ranges::find(key, index->rd_index->indkey.values[i]) - key.begin()];
    if (entry < target.constants) continue;
    const Oid type = index->rd_opcintype[i];
    const Oid less =
        pg::call([&] { return get_opfamily_member(index->rd_opfamily[i], type, type, BTLessStrategyNumber); });
    target.order.push_back({entry, less, index->rd_indcollation[i]});
  }
}

void order_by_types(TargetInfo& target, Relation relation) {
  for (const std::size_t entry : target.key) {
    if (entry < target.constants) continue;
    const TargetColumn& column = target.columns[entry];
    // A local table comes here only with an index on digests, which tells 'a' from 'A' in citext too.
    const Oid type = !target.by_sql && values::is_citext(column.type.oid) ? Oid{TEXTOID} : column.type.oid;
    const Oid less = pg::call([&] { return lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr; });
    if (less == InvalidOid) {
      throw pg::Error(ERRCODE_UNDEFINED_FUNCTION,
                      "key column " + pg::quote_name(column.name) + " of target table " + target.name + " has no order",
                      {}, "Give the column a type that a B-tree index accepts.");
    }
    target.order.push_back({entry, less, TupleDescAttr(RelationGetDescr(relation), column.number - 1)->attcollation});
  }
}

bool has_all(Relation index, std::span<const std::int16_t> attributes) {
  const std::vector<IndexColumn> columns = index_columns(index);
  return std::ranges::all_of(attributes, [&](std::int16_t number) {
    return std::ranges::count(columns, number, &IndexColumn::attribute) > 0;
  });
}

// Returns whether rows of this table or partition can be found by their key.
bool inspect_indexes(TargetInfo& target, Relation member) {
  std::vector<std::int16_t> key;
  for (const std::size_t entry : target.key) {
    key.push_back(pg::call([&] { return get_attnum(RelationGetRelid(member), target.columns[entry].name.c_str()); }));
  }
  List* oids = pg::call([&] { return RelationGetIndexList(member); });
  std::vector<Relation> indexes;
  for (int i = 0; i < list_length(oids); ++i) {
    Relation index = pg::call([&] { return index_open(list_nth_oid(oids, i), AccessShareLock); });
    indexes.push_back(index);
    if (index->rd_index->indisexclusion || (index->rd_index->indisunique && (key.empty() || !has_all(index, key)))) {
      target.has_further_unique = true;
    }
  }
  Relation by_key = key.empty() ? nullptr : pick_index(indexes, key, Partial::kRefuse);
  // A partitioned table's unique index must also have the partition key, which the source's key may lack.
  // A route's target has none while its shards differ in their keys.
  const bool needs_unique = target.partition_columns.empty() && target.constants == 0;
  if (by_key != nullptr && needs_unique && !is_unique_on(by_key, key.size())) by_key = nullptr;
  if (by_key != nullptr) {
    target.key_indexes.emplace_back(RelationGetRelationName(by_key));
    const bool has_digest = std::ranges::any_of(index_columns(by_key), &IndexColumn::is_digest);
    if (target.order.empty() && !has_digest) order_by_index(target, by_key, key);
  }
  for (Relation index : indexes) pg::call([&] { index_close(index, AccessShareLock); });
  return key.empty() || by_key != nullptr;
}

[[noreturn]] void refuse_without_index(const TargetInfo& target) {
  std::string columns;
  for (const std::size_t entry : target.key) {
    columns += (columns.empty() ? "" : ", ") + pg::quote_name(target.columns[entry].name);
  }
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "target table " + target.name + " has no unique index on (" + columns + ")",
                  "Updates and deletes from MySQL find their row by the source's key.",
                  "Run: ALTER TABLE " + target.name + " ADD UNIQUE (" + columns + ");");
}

// Whether the table has such a trigger that fires for a replica.
template <typename F>
bool fires_any(Relation relation, F is_wanted) {
  if (relation->trigdesc == nullptr) return false;
  return std::ranges::any_of(
      std::span(relation->trigdesc->triggers, relation->trigdesc->numtriggers), [&](const Trigger& trigger) {
        return is_wanted(trigger) &&
               (trigger.tgenabled == TRIGGER_FIRES_ALWAYS || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA);
      });
}

void inspect_members(TargetInfo& target, Relation relation) {
  target.has_triggers = target.has_transition_tables = fires_any(
      relation, [](const Trigger& trigger) { return trigger.tgoldtable != nullptr || trigger.tgnewtable != nullptr; });
  target.members = {target.relation};
  if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
    List* all = pg::call([&] { return find_all_inheritors(target.relation, AccessShareLock, nullptr); });
    for (int i = 1; i < list_length(all); ++i) target.members.push_back(list_nth_oid(all, i));
  }
  bool indexed = true;
  for (const Oid oid : target.members) {
    Relation member = pg::call([&] { return table_open(oid, NoLock); });
    if (member->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
      add_partition_columns(target, member);
    } else if (member->rd_rel->relkind == RELKIND_RELATION) {
      indexed &= inspect_indexes(target, member);
    } else {
      target.by_sql = true;
    }
    target.has_triggers |= fires_row_triggers(member);
    close_target(member);
  }
  target.by_sql |= is_managed_by_extension(target.relation);
  if (!indexed && !target.by_sql) refuse_without_index(target);
  if (target.order.empty()) order_by_types(target, relation);
}

bool is_as_read(Relation relation, const TargetColumn& column) {
  const TupleDesc descriptor = RelationGetDescr(relation);
  return column.number == 0 || (column.number <= descriptor->natts &&
                                TupleDescAttr(descriptor, column.number - 1)->atttypid == column.type.oid);
}

}  // namespace

TargetInfo inspect_target(Relation relation, const TargetUse& use) {
  assert(use.constants <= use.attributes.size());
  assert(std::ranges::all_of(use.key, [&](std::size_t entry) { return entry < use.attributes.size(); }));
  TargetInfo target;
  target.relation = RelationGetRelid(relation);
  target.owner = relation->rd_rel->relowner;
  target.name = pg::relation_name(target.relation);
  for (const std::int16_t number : use.attributes) target.columns.push_back(read_column(relation, number));
  target.key.assign(use.key.begin(), use.key.end());
  target.constants = use.constants;
  if (!use.deleted_column.empty()) {
    target.deleted = read_mark(target, relation, use.deleted_column, {BOOLOID, INT2OID, INT4OID, INT8OID},
                               "boolean NOT NULL DEFAULT false");
    target.deleted_at =
        read_mark(target, relation, use.deleted_at_column, {TIMESTAMPTZOID, TIMESTAMPOID}, "timestamptz");
  }
  const TupleDesc descriptor = RelationGetDescr(relation);
  std::size_t present = 0;
  for (int i = 0; i < descriptor->natts; ++i) present += TupleDescAttr(descriptor, i)->attisdropped ? 0 : 1;
  target.has_other_columns = present > target.columns.size() + (target.has_marks() ? 2 : 0);
  inspect_members(target, relation);
  return target;
}

Relation open_target(Oid relation) {
  Relation open = pg::call([&] { return try_table_open(relation, RowExclusiveLock); });
  if (open == nullptr) {
    throw pg::Error(ERRCODE_UNDEFINED_TABLE, "the target table with OID " + std::to_string(relation) + " was dropped",
                    {}, "Map the source table again with mysql_cdc.add_table.");
  }
  return open;
}

Relation open_target(const TargetInfo& target) {
  Relation relation = open_target(target.relation);
  const auto as_read = [&](const TargetColumn& column) { return is_as_read(relation, column); };
  if (!std::ranges::all_of(target.columns, as_read) || !as_read(target.deleted) || !as_read(target.deleted_at)) {
    throw pg::Error(ERRCODE_OBJECT_IN_USE, "target table " + target.name + " was altered while changes waited for it",
                    {}, "A trigger must not alter a target.");
  }
  return relation;
}

void close_target(Relation relation) {
  pg::call([&] { table_close(relation, NoLock); });
}

bool fires_row_triggers(Relation relation) {
  return fires_any(relation, [](const Trigger& trigger) { return TRIGGER_FOR_ROW(trigger.tgtype); });
}

}  // namespace cdc::store
