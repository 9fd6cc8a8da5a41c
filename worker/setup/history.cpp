// A history table belongs to the target's owner, and the writer may only insert.
#include "worker/setup/history.h"

#include <algorithm>
#include <cassert>

#include "worker/catalog/owned.h"
#include "worker/catalog/usage.h"
#include "worker/history/history.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/names.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/setup/target.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

bool is_unused_history(Oid relation) {
  const auto columns = columns_of(relation);
  const auto is_there = [&](const history::HistoryColumn& wanted) {
    const auto* column = find_exact(columns, wanted.name);
    return column != nullptr && column->type.oid == wanted.type;
  };
  return catalog::target_mappings(relation).empty() && !catalog::is_history(relation) && is_there({"id", INT8OID}) &&
         std::ranges::all_of(history::history_columns(), is_there);
}

// The history that an earlier mapping left, or that was turned off. One with no record is known by its name.
Oid find_unused_history(Oid target) {
  if (const Oid own = catalog::owned_objects(target).history; own != InvalidOid && is_unused_history(own)) return own;
  const Oid named = find_relation(with_suffix(name_of(target), "_history"));
  if (named == InvalidOid || catalog::target_of_history(named) != InvalidOid) return InvalidOid;
  return is_unused_history(named) ? named : InvalidOid;
}

Oid create_history(const std::vector<catalog::Source>& sources, const catalog::Mapping& mapping) {
  const RelationName name = free_name(name_of(mapping.target), "_history");
  std::string columns = "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY";
  for (const auto& column : history::history_columns()) {
    columns += ", " + pg::quote_name(column.name) + " " + values::type_sql({column.type});
  }
  const pg::AsRole role(mapping.owner);
  pg::execute("CREATE TABLE " + quoted(name) + " (" + columns + ")");
  if (pg::has_rights_of(mapping.owner, pg::relation_owner(mapping.target))) give_to_target_owner(mapping, quoted(name));
  const Oid history = find_relation(name);
  for (const auto& source : sources) grant_to_writer(mapping.owner, source.writer, history, {"INSERT"});
  return history;
}

}  // namespace

Oid ensure_history(const std::vector<catalog::Source>& sources, catalog::Mapping mapping) {
  assert(mapping.target != InvalidOid);
  mapping.history = find_unused_history(mapping.target);
  if (mapping.history == InvalidOid) {
    mapping.history = create_history(sources, mapping);
  } else {
    require_plain_table(mapping.history);
    require_may_write(mapping.owner, mapping.history, {"INSERT"});
  }
  catalog::record_owned(mapping);
  return mapping.history;
}

}  // namespace cdc::setup
