// No existing table is ever replaced: if the new name is taken and cannot be freed, the rename raises.
#include "worker/setup/rename.h"

#include <cassert>
#include <string>

#include "worker/catalog/rules.h"
#include "worker/pg/error.h"
#include "worker/setup/names.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {

void rename_target(const catalog::Mapping& mapping, const schema::TableName& new_name) {
  assert(mapping.target_follows_name());
  const RelationName from = name_of(mapping.target);
  RelationName to{from.schema, values::natural_name(new_name.table, mapping.lowercase)};
  if (const auto rule = catalog::find_rule(mapping.source, catalog::MappingKind::kDatabase, new_name.database);
      rule && rule->id != mapping.rule) {
    to.schema = rule->target_schema;
  }
  if (from == to) return;
  require_may_alter(mapping);
  ensure_schema(to.schema, mapping.owner);

  catalog::Mapping renamed = mapping;
  renamed.table = new_name;
  to = claim_target_name(renamed, to, false);
  if (const Oid other = find_relation(to); other != InvalidOid && other != mapping.target) {
    throw pg::Error(ERRCODE_DUPLICATE_TABLE, "cannot rename " + quoted(from) + " to " + quoted(to) + ", which exists",
                    "The source's table is now named " + schema::display(new_name) + ".",
                    "Rename or drop " + quoted(to) + ".");
  }
  move_target(mapping, to);
}

}  // namespace cdc::setup
