// A target of add_database follows its table's name, and takes its view and history along. It replaces nothing.
#include "worker/setup/rename.h"

#include <string>

#include "worker/apply/types.h"
#include "worker/catalog/rules.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/live_view.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {

void rename_target(const catalog::Mapping& mapping, const schema::TableName& new_name) {
  const RelationName from = name_of(mapping.target);
  RelationName to{from.schema, apply::natural_name(new_name.table, mapping.lowercase)};
  if (const auto rule = catalog::find_rule(mapping.source, catalog::MappingKind::kDatabase, new_name.database);
      rule && rule->id != mapping.rule) {
    to.schema = rule->target_schema;
  }
  if (from == to) return;
  require_may_alter(mapping);
  ensure_schema(to.schema, mapping.owner);

  const pg::AsRole role(mapping.owner);
  const auto move = [&](Oid relation, const RelationName& name) {
    if (relation == InvalidOid || name_of(relation) == name) return;
    if (find_relation(name) != InvalidOid) {
      throw pg::Error(ERRCODE_DUPLICATE_TABLE,
                      "cannot rename " + pg::relation_name(relation) + " to " + quoted(name) + ", which exists",
                      "The source's table is now named " + schema::display(new_name) + ".",
                      "Rename or drop " + quoted(name) + ".");
    }
    if (name_of(relation).schema != name.schema) {
      // Its old name may be in use there, and its new one here.
      const std::string interim = "_cdc_moved_" + std::to_string(relation);
      pg::execute("ALTER TABLE " + pg::relation_name(relation) + " RENAME TO " + interim);
      pg::execute("ALTER TABLE " + pg::relation_name(relation) + " SET SCHEMA " + pg::quote_name(name.schema));
    }
    pg::execute("ALTER TABLE " + pg::relation_name(relation) + " RENAME TO " + pg::quote_name(name.name));
  };
  move(mapping.target, to);
  move(find_live_view(mapping.target), with_suffix(to, "_live"));
  move(mapping.history, with_suffix(to, "_history"));
}

}  // namespace cdc::setup
