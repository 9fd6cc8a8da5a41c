// Finding the installed extension, and running statements as its owner.
#include "worker/catalog/access.h"

#include <cassert>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <catalog/pg_class_d.h>
#include <catalog/pg_extension_d.h>
#include <commands/extension.h>
#include <utils/lsyscache.h>
}

namespace cdc::catalog {
namespace {

// Switches to the extension's owner, and turns sequential scans off: plans are cached, and a table that was small when
// it was last analyzed can have a million rows a moment later. JIT is off too, since the cost of a disabled scan would
// trigger it.
class CatalogSession {
 public:
  CatalogSession() : owner_(extension_owner()) {
    pg::set_scoped("enable_seqscan", "off");
    pg::set_scoped("jit", "off");
  }

 private:
  pg::AsRole owner_;
};

}  // namespace

bool is_installed() {
  return pg::call([] { return get_extension_oid(kExtension, true); }) != InvalidOid;
}

Oid sources_table() {
  const Oid table = pg::call([] { return get_relname_relid("source_config", get_namespace_oid(kExtension, true)); });
  if (table == InvalidOid) throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "extension \"mysql_cdc\" does not exist");
  return table;
}

Oid extension_owner() { return pg::relation_owner(sources_table()); }

void depend_on_extension(Oid table) {
  pg::call([&] {
    const ObjectAddress dependent{RelationRelationId, table, 0};
    const ObjectAddress extension{ExtensionRelationId, get_extension_oid(kExtension, false), 0};
    recordDependencyOn(&dependent, &extension, DEPENDENCY_AUTO_EXTENSION);
    CommandCounterIncrement();
  });
}

std::vector<pg::Record> query(const std::string& sql, const std::vector<pg::Param>& params) {
  assert(pg::in_transaction());
  const CatalogSession session;
  return pg::query(sql, params);
}

std::uint64_t execute(const std::string& sql, const std::vector<pg::Param>& params) {
  assert(pg::in_transaction());
  const CatalogSession session;
  return pg::execute(sql, params);
}

void delete_dependents(const char* column, int id) {
  for (const pg::Record& table : query("SELECT attrelid::regclass FROM pg_extension JOIN pg_attribute"
                                       " ON attrelid = ANY (extconfig) WHERE extname = $1 AND attname = $2",
                                       {kExtension, column})) {
    execute("DELETE FROM " + table.text(0) + " WHERE " + column + " = $1", {id});
  }
}

}  // namespace cdc::catalog
