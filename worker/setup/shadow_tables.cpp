// Shadow key tables are in the extension's schema, but are not members of the extension: pg_dump would leave a member
// out, and a restored source needs them to continue from its position.
#include "worker/setup/shadow_tables.h"

#include <cassert>

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/locks.h"
#include "worker/setup/rights.h"
#include "worker/setup/target.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/namespace.h>
#include <commands/defrem.h>
}

namespace cdc::setup {
namespace {

// The trigger that sql/install/70_guard.sql puts on the extension's own tables.
void guard(Oid shadow) {
  const std::string name = pg::relation_name(shadow);
  catalog::execute("CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON " + name +
                   " EXECUTE FUNCTION mysql_cdc.guard_table()");
  catalog::execute("ALTER TABLE " + name + " ENABLE ALWAYS TRIGGER guard");
}

}  // namespace

void tie_shadow_tables_to_extension(catalog::SourceId source) {
  for (const auto& row : catalog::query(R"(
      SELECT c.oid FROM mysql_cdc.mapping m JOIN pg_class c ON c.oid = m.target
      WHERE source_id = $1 AND kind = 'link'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'x'))",
                                        {source})) {
    guard(row.oid(0));
    catalog::depend_on_extension(row.oid(0));
  }
}

catalog::Mapping create_shadow_table(const catalog::Source& source, const schema::Table& table,
                                     const std::vector<std::string>& columns) {
  catalog::Mapping shadow;
  shadow.source = source.id;
  shadow.kind = catalog::MappingKind::kShadowKeys;
  shadow.table = table.name;
  shadow.owner = catalog::extension_owner();
  shadow.lowercase = false;
  for (const auto& column : columns) shadow.columns.push_back({column, column});
  shadow.id = catalog::insert_mapping(shadow);

  const std::string id = std::to_string(shadow.id);
  const char* name = pg::call([&] {
    return ChooseRelationName("link", nullptr, id.c_str(), get_namespace_oid(catalog::kExtension, false), false);
  });
  create_target(shadow, {catalog::kExtension, name}, table);
  // A role that could write to the table could make cascades miss rows, on any role's source.
  revoke_default_privileges(shadow.target);
  catalog::update_mapping(shadow);
  tie_shadow_tables_to_extension(source.id);
  catalog::request_sync(shadow, "", catalog::Urgency::kRestart);
  return shadow;
}

void drop_shadow_table(const catalog::Mapping& shadow) {
  assert(shadow.is_internal());
  catalog::delete_mapping(shadow.id);
  if (pg::query("SELECT FROM pg_class WHERE oid = $1", {shadow.target}).empty()) return;
  const pg::AsRole role(pg::relation_owner(shadow.target));
  lock_for_ddl(shadow.target);
  pg::execute("DROP TABLE " + pg::relation_name(shadow.target));
}

void drop_shadow_tables(catalog::SourceId source) {
  for (const auto& mapping : catalog::source_mappings(source)) {
    if (mapping.is_internal()) drop_shadow_table(mapping);
  }
}

}  // namespace cdc::setup
