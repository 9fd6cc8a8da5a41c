// Links are tables in the extension's schema, but not members of it: a member would be left out of a dump, and a
// restored source must go on from its position. A dependency takes them along when the extension is dropped.
#include "worker/setup/shadow_tables.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/locks.h"
#include "worker/setup/target.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <catalog/pg_class_d.h>
#include <catalog/pg_extension_d.h>
#include <commands/defrem.h>
#include <commands/extension.h>
}

namespace cdc::setup {
namespace {

// Whoever could change a link could make cascades miss rows, on any role's source.
void revoke_default_privileges(const catalog::Mapping& link) {
  for (const auto& row : catalog::query(R"(
      SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
      FROM pg_class, aclexplode(relacl) WHERE oid = $1 AND grantee <> relowner)",
                                        {link.target})) {
    catalog::execute("REVOKE ALL ON " + pg::relation_name(link.target) + " FROM " + row.text(0));
  }
}

// The trigger that sql/install/70_guard.sql puts on the extension's own tables.
void guard(Oid link) {
  const std::string name = pg::relation_name(link);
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
    const ObjectAddress link{RelationRelationId, row.oid(0), 0};
    pg::call([&] {
      const ObjectAddress extension{ExtensionRelationId, get_extension_oid(catalog::kExtension, false), 0};
      recordDependencyOn(&link, &extension, DEPENDENCY_AUTO_EXTENSION);
      CommandCounterIncrement();
    });
  }
}

catalog::Mapping create_shadow_table(const catalog::Source& source, const schema::Table& table,
                                     const std::vector<std::string>& columns) {
  catalog::Mapping link;
  link.source = source.id;
  link.kind = catalog::MappingKind::kShadowKeys;
  link.table = table.name;
  link.owner = catalog::extension_owner();
  link.lowercase = false;
  for (const auto& column : columns) link.columns.push_back({column, column});
  link.id = catalog::insert_mapping(link);

  const std::string id = std::to_string(link.id);
  const char* name = pg::call([&] {
    return ChooseRelationName("link", nullptr, id.c_str(), get_namespace_oid(catalog::kExtension, false), false);
  });
  create_target(link, {catalog::kExtension, name}, table);
  revoke_default_privileges(link);
  catalog::update_mapping(link);
  tie_shadow_tables_to_extension(source.id);
  catalog::request_sync(link, "", catalog::Urgency::kRestart);
  return link;
}

void drop_shadow_table(const catalog::Mapping& link) {
  catalog::delete_mapping(link.id);
  if (pg::query("SELECT FROM pg_class WHERE oid = $1", {link.target}).empty()) return;
  const pg::AsRole role(pg::relation_owner(link.target));
  lock_for_ddl(link.target);
  pg::execute("DROP TABLE " + pg::relation_name(link.target));
}

void drop_shadow_tables(catalog::SourceId source) {
  for (const auto& mapping : catalog::source_mappings(source)) {
    if (mapping.is_internal()) drop_shadow_table(mapping);
  }
}

}  // namespace cdc::setup
