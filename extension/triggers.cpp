// The functions of the extension's triggers and of its event trigger.
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/queries/other_writes.h"
#include "worker/setup/dropped_targets.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <commands/event_trigger.h>
#include <commands/trigger.h>
#include <utils/rel.h>
}

namespace cdc::extension {
namespace {

// Only their owner may write the extension's tables. They name the roles that the worker acts as, and the
// queries that it runs, so whoever could write them could act as any role. Privileges alone do not prevent that:
// pg_write_all_data has them on every table, and they cannot be revoked.
void require_owner(Relation table) {
  if (pg::has_rights_of(pg::current_role(), table->rd_rel->relowner)) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                  "permission denied for table " + pg::relation_name(RelationGetRelid(table)),
                  "Only the owner of extension mysql_cdc may write its tables, whatever has been granted.",
                  "Use the extension's functions, and restore a dump as a superuser.");
}

}  // namespace
}  // namespace cdc::extension

extern "C" {
PG_FUNCTION_INFO_V1(cdc_guard_table);
Datum cdc_guard_table(PG_FUNCTION_ARGS) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "not called by a trigger");
  Relation table = reinterpret_cast<TriggerData*>(fcinfo->context)->tg_relation;
  cdc::pg::entry([&] { cdc::extension::require_owner(table); });
  return PointerGetDatum(nullptr);
}

PG_FUNCTION_INFO_V1(cdc_follow_drops);
Datum cdc_follow_drops(PG_FUNCTION_ARGS) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) elog(ERROR, "not called by an event trigger");
  cdc::pg::entry([] {
    cdc::queries::follow_drops();
    cdc::setup::follow_drops();
  });
  PG_RETURN_VOID();
}
}
