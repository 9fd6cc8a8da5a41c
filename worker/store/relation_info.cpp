// Columns come from the relcache or the syscache, and indexes from a query on pg_index.
#include "worker/store/relation_info.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/store/digest_index.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <access/transam.h>
#include <access/xact.h>
#include <catalog/pg_type.h>
#include <utils/catcache.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace cdc::store {
namespace {

// The digest of a column finds its rows as the column would, so it goes by the column's name.
void name_digests(Oid relation, Oid index, std::vector<std::string>& names) {
  Relation open = pg::call([&] { return index_open(index, AccessShareLock); });
  const std::vector<IndexColumn> columns = index_columns(open);
  pg::call([&] { index_close(open, AccessShareLock); });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].is_digest)
      names.at(i) = pg::call([&] { return get_attname(relation, columns[i].attribute, false); });
  }
}

bool is_stand_in(Oid relation, const std::string& index) {
  if (index.find("_cdc_") == std::string::npos) return false;
  if (const auto names = catalog::owned_objects(relation).key_indexes) return std::ranges::count(*names, index) > 0;
  // Version 0.1.0 kept no record, and knew them by the label that setup/indexes.cpp puts at the end of the name.
  const std::string_view stem(index.data(), index.find_last_not_of("0123456789") + 1);
  return stem.ends_with("_cdc_key") || stem.ends_with("_cdc_interim");
}

TargetColumn describe(const FormData_pg_attribute& attribute) {
  const bool needs_value = attribute.attnotnull && !attribute.atthasdef && attribute.attidentity == '\0' &&
                           pg::call([&] { return get_typdefault(attribute.atttypid); }) == nullptr;
  return {.name = NameStr(attribute.attname),
          .number = attribute.attnum,
          .type = {attribute.atttypid, attribute.atttypmod},
          .length = attribute.attlen,
          .by_value = attribute.attbyval,
          .generated = attribute.attgenerated != '\0',
          .needs_value = needs_value,
          .plain_output = plain_output(attribute.atttypid)};
}

}  // namespace

Oid plain_output(Oid type) {
  return pg::call([&] {
    const Oid base = getBaseType(type);
    Oid output = 0;
    bool is_varlena = false;
    getTypeOutputInfo(base, &output, &is_varlena);
    const bool is_plain = base < FirstGenbkiObjectId && get_typtype(base) == TYPTYPE_BASE && !type_is_array(base);
    return is_plain ? output : InvalidOid;
  });
}

TargetColumn read_column(Relation relation, std::int16_t number) {
  assert(number > 0 && number <= RelationGetDescr(relation)->natts);
  return describe(*TupleDescAttr(RelationGetDescr(relation), number - 1));
}

std::vector<TargetColumn> columns_of(Oid relation) {
  CatCList* attributes = pg::call([&] {
    // See this transaction's DDL and, since no lock is taken, what other sessions have committed.
    CommandCounterIncrement();
    AcceptInvalidationMessages();
    return SearchSysCacheList1(ATTNUM, ObjectIdGetDatum(relation));
  });
  std::vector<TargetColumn> columns;
  for (int i = 0; i < attributes->n_members; ++i) {
    const auto* attribute = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(&attributes->members[i]->tuple));
    if (attribute->attnum > 0 && !attribute->attisdropped) columns.push_back(describe(*attribute));
  }
  pg::call([&] { ReleaseSysCacheList(attributes); });
  std::ranges::sort(columns, {}, &TargetColumn::number);
  return columns;
}

const TargetColumn* find_exact(const std::vector<TargetColumn>& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &TargetColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<TargetIndex> indexes_of(Oid relation) {
  std::vector<TargetIndex> indexes;
  for (const auto& row : pg::query(R"(
      SELECT (SELECT relname FROM pg_class WHERE oid = indexrelid),
             (SELECT conname FROM pg_constraint
              WHERE conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u')),
             ARRAY(SELECT coalesce((SELECT attname::text FROM pg_attribute
                                    WHERE attrelid = indrelid AND attnum = indkey[i]), '')
                   FROM generate_series(0, indnkeyatts - 1) i ORDER BY i),
             indisprimary, indisunique AND indisvalid AND indimmediate AND indpred IS NULL,
             indisvalid AND indpred IS NULL
               AND (SELECT amname = 'btree' FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE c.oid = indexrelid),
             indexrelid, indexprs IS NOT NULL
      FROM pg_index WHERE indrelid = $1 ORDER BY indexrelid)",
                                   {relation})) {
    indexes.push_back({row.text(0), row.text(1), row.texts(2), row.boolean(3), row.boolean(4), row.boolean(5)});
    if (row.boolean(7)) name_digests(relation, row.oid(6), indexes.back().columns);
    indexes.back().stands_in = is_stand_in(relation, row.text(0));
  }
  return indexes;
}

}  // namespace cdc::store
