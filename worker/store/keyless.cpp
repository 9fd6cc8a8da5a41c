// Makes and recognizes the index of a target with no key. It is known by its expression, not by its name.
#include "worker/store/keyless.h"

#include <algorithm>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <access/sysattr.h>
#include <access/table.h>
#include <catalog/pg_am.h>
#include <catalog/pg_type.h>
#include <optimizer/optimizer.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/typcache.h>
}

namespace cdc::store {
namespace {

// The index's expression if it is a hash of the row. May raise.
Node* row_hash(Relation index) {
  if (index->rd_rel->relam != BTREE_AM_OID || index->rd_index->indnatts != 1 || !index->rd_index->indisvalid ||
      index->rd_index->indkey.values[0] != 0 || RelationGetIndexPredicate(index) != NIL) {
    return nullptr;
  }
  auto* expression = static_cast<Node*>(linitial(RelationGetIndexExpressions(index)));
  const bool is_hash = IsA(expression, FuncExpr) && castNode(FuncExpr, expression)->funcid == F_HASH_RECORD_EXTENDED;
  return is_hash ? expression : nullptr;
}

struct Found {
  std::vector<std::string> drops;
  bool has_usable = false;
};

Found find_indexes(Oid target, std::span<const std::int16_t> attributes) {
  Found found;
  Relation table = pg::call([&] { return table_open(target, AccessShareLock); });
  List* indexes = pg::call([&] { return RelationGetIndexList(table); });
  for (int i = 0; i < list_length(indexes); ++i) {
    const Oid oid = list_nth_oid(indexes, i);
    Relation index = pg::call([&] { return index_open(oid, AccessShareLock); });
    if (!attributes.empty() && is_keyless_index(index, attributes)) {
      found.has_usable = true;
    } else if (pg::call([&] { return row_hash(index); }) != nullptr) {
      found.drops.push_back("DROP INDEX " + pg::relation_name(oid));
    }
    pg::call([&] { index_close(index, AccessShareLock); });
  }
  pg::call([&] { table_close(table, NoLock); });
  return found;
}

// Empty for a type that has no hash, such as json: rows are compared in full after the look-up anyway.
std::string hashable(Oid type, const std::string& column) {
  if (pg::call([&] { return lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC)->hash_extended_proc; }) != 0) {
    return pg::quote_name(column);
  }
  if (type == BITOID || type == VARBITOID) return "pg_catalog.varbit_send(" + pg::quote_name(column) + ")";
  return {};
}

}  // namespace

bool is_keyless_index(Relation index, std::span<const std::int16_t> attributes) {
  return pg::call([&] {
    Node* expression = row_hash(index);
    if (expression == nullptr) return false;
    Bitmapset* used = nullptr;
    pull_varattnos(expression, 1, &used);
    for (const std::int16_t number : attributes) {
      used = bms_del_member(used, number - FirstLowInvalidHeapAttributeNumber);
    }
    return bms_is_empty(used);
  });
}

std::vector<std::string> keyless_index_sql(Oid target, const std::vector<std::string>& columns) {
  std::vector<std::int16_t> attributes;
  std::string fields;
  for (const std::string& column : columns) {
    const std::int16_t number = pg::call([&] { return get_attnum(target, column.c_str()); });
    if (number <= 0) continue;
    attributes.push_back(number);
    const std::string field = hashable(pg::call([&] { return get_atttype(target, number); }), column);
    if (!field.empty()) fields += (fields.empty() ? "" : ", ") + field;
  }
  Found found = find_indexes(target, attributes);
  if (!found.has_usable && !fields.empty()) {
    found.drops.push_back("CREATE INDEX ON " + pg::relation_name(target) + " (pg_catalog.hash_record_extended(ROW(" +
                          fields + "), 0))");
  }
  return found.drops;
}

std::vector<std::string> drop_keyless_index_sql(Oid target) { return find_indexes(target, {}).drops; }

}  // namespace cdc::store
