// What PostgreSQL's catalogs say of a relation.
#include "worker/setup/relation.h"

#include <algorithm>

#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/store/digest_index.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/genam.h>
#include <mb/pg_wchar.h>
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

// The digest of a column finds its rows as the column would, so it goes by the column's name.
void name_digests(Oid relation, Oid index, std::vector<std::string>& names) {
  Relation open = pg::call([&] { return index_open(index, AccessShareLock); });
  const std::vector<store::IndexColumn> columns = store::index_columns(open);
  pg::call([&] { index_close(open, AccessShareLock); });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].is_digest)
      names.at(i) = pg::call([&] { return get_attname(relation, columns[i].attribute, false); });
  }
}

bool is_stand_in(Oid relation, const std::string& index) {
  if (index.find("_cdc_") == std::string::npos) return false;
  if (const auto names = catalog::owned_objects(relation).key_indexes) return std::ranges::count(*names, index) > 0;
  // Version 0.1.0 kept no record, and knew them by the label that indexes.cpp puts at the end of the name.
  const std::string_view stem(index.data(), index.find_last_not_of("0123456789") + 1);
  return stem.ends_with("_cdc_key") || stem.ends_with("_cdc_interim");
}

}  // namespace

std::string quoted(const RelationName& name) { return pg::quote_name(name.schema) + "." + pg::quote_name(name.name); }

RelationName with_suffix(const RelationName& name, std::string_view suffix) {
  const int room = NAMEDATALEN - 1 - static_cast<int>(suffix.size());
  const int kept = pg_mbcliplen(name.name.data(), static_cast<int>(name.name.size()), room);
  return {name.schema, name.name.substr(0, kept).append(suffix)};
}

Oid find_relation(const RelationName& name) {
  const auto rows = pg::query(
      "SELECT oid FROM pg_class WHERE relname = $2 AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = "
      "$1)",
      {name.schema, name.name});
  return rows.empty() ? InvalidOid : rows[0].oid(0);
}

RelationName name_of(Oid relation) {
  const auto rows =
      pg::query("SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1",
                {relation});
  if (rows.empty()) {
    throw pg::Error(ERRCODE_UNDEFINED_TABLE, "relation with OID " + std::to_string(relation) + " does not exist");
  }
  return {rows[0].text(0), rows[0].text(1)};
}

bool has_foreign_rows(Oid relation) {
  return !pg::query(R"(
      SELECT FROM pg_foreign_table
      WHERE ftrelid = $1 OR ftrelid IN (SELECT relid FROM pg_partition_tree($1::oid)))",
                    {relation})
              .empty();
}

std::vector<TargetColumn> columns_of(Oid relation) {
  std::vector<TargetColumn> columns;
  for (const auto& row : pg::query(R"(
      SELECT attname, atttypid, atttypmod, attgenerated <> '',
             attnotnull AND NOT atthasdef AND attidentity = ''
               AND (SELECT typdefault IS NULL FROM pg_type WHERE oid = atttypid)
      FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                   {relation})) {
    columns.push_back(
        {row.text(0), {row.oid(1), static_cast<std::int32_t>(row.integer(2))}, row.boolean(3), row.boolean(4)});
  }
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

void record_stand_in(Oid relation, const std::string& index) {
  std::vector<std::string> names{index};
  for (const TargetIndex& other : indexes_of(relation)) {
    if (other.stands_in) names.push_back(other.name);
  }
  catalog::record_key_indexes(relation, names);
}

std::string column_list(const std::vector<std::string>& names) {
  std::string list;
  for (const auto& name : names) list += (list.empty() ? "" : ", ") + pg::quote_name(name);
  return list;
}

}  // namespace cdc::setup
