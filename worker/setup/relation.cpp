// Names are looked up with SQL, which takes no lock on the relation.
#include "worker/setup/relation.h"

#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <mb/pg_wchar.h>
}

namespace cdc::setup {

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
