// The rows of enum_type. Only a type that is recorded there is ever dropped.
#include "worker/catalog/enum_types.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
}

namespace cdc::catalog {

void record_enum_type(Oid type) {
  execute("INSERT INTO mysql_cdc.enum_type VALUES ($1::oid) ON CONFLICT DO NOTHING", {type});
}

bool is_own_enum_type(Oid type) {
  return pg::call([&] { return type_is_enum(type); }) &&
         !query("SELECT FROM mysql_cdc.enum_type WHERE type = $1::oid", {type}).empty();
}

void drop_unused_enum_types() {
  // Deleting the record first keeps two sessions from dropping one type.
  for (const pg::Record& row : query(R"(
      DELETE FROM mysql_cdc.enum_type USING pg_type t
      WHERE t.oid = type AND typtype = 'e' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE refclassid = t.tableoid AND refobjid IN (t.oid, typarray) AND deptype <> 'i')
      RETURNING t.oid)")) {
    const ObjectAddress type{TypeRelationId, row.oid(0), 0};
    pg::call([&] {
      performDeletion(&type, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
      CommandCounterIncrement();
    });
  }
}

void forget_dropped_enum_types() {
  execute(
      "DELETE FROM mysql_cdc.enum_type WHERE type::oid = ANY (ARRAY("
      "SELECT objid FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_type'::regclass))");
}

}  // namespace cdc::catalog
