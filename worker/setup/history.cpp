// The table `<target>_history`. It belongs to the target's owner, and the writer may only insert.
#include "worker/setup/history.h"

#include <algorithm>

#include "worker/apply/history.h"
#include "worker/apply/types.h"
#include "worker/catalog/usage.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/setup/target.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

bool is_unused_history(Oid relation) {
  const auto columns = columns_of(relation);
  const auto is_there = [&](const apply::HistoryColumn& wanted) {
    const auto* column = find_exact(columns, wanted.name);
    return column != nullptr && column->type.oid == wanted.type;
  };
  return catalog::target_mappings(relation).empty() && !catalog::is_history(relation) && is_there({"id", INT8OID}) &&
         std::ranges::all_of(apply::history_columns(), is_there);
}

}  // namespace

Oid ensure_history(const std::vector<catalog::Source>& sources, const catalog::Mapping& mapping) {
  const RelationName name = with_suffix(name_of(mapping.target), "_history");
  if (const Oid existing = find_relation(name); existing != InvalidOid) {
    if (!is_unused_history(existing)) {
      throw pg::Error(ERRCODE_DUPLICATE_TABLE, "relation " + quoted(name) + " already exists",
                      "The history of " + pg::relation_name(mapping.target) + " needs that name.",
                      "Rename one of the two. A mapping stays with its target when that is renamed.");
    }
    require_plain_table(existing);
    require_may_write(mapping.owner, existing, {"INSERT"});
    return existing;
  }

  std::string columns = "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY";
  for (const auto& column : apply::history_columns()) {
    columns += ", " + pg::quote_name(column.name) + " " + apply::type_sql({column.type});
  }
  const pg::AsRole role(mapping.owner);
  pg::execute("CREATE TABLE " + quoted(name) + " (" + columns + ")");
  if (pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.target))) give_to_target_owner(mapping, quoted(name));
  const Oid history = find_relation(name);
  for (const auto& source : sources) grant_to_writer(mapping.owner, source.writer, history, {"INSERT"});
  return history;
}

}  // namespace cdc::setup
