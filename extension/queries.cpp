// The SQL functions that make and remove continuous queries, and the trigger on their inputs.
#include "extension/call.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/queries/manage.h"
#include "worker/queries/other_writes.h"
#include "worker/setup/arguments.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <commands/trigger.h>
#include <utils/rel.h>
}

CDC_FUNCTION(cdc_add_query) {
  const auto on_delete = cdc::catalog::parse_on_delete(call.text("on_delete"));
  const cdc::setup::RelationName target = cdc::setup::resolve_target_name(call.text("target"));
  call.set_result(cdc::queries::add_query(target, call.text("query"), on_delete));
}

CDC_FUNCTION(cdc_remove_query) {
  const cdc::pg::AsRole caller(cdc::pg::current_role());
  const auto query = cdc::queries::lock_query(call.oid("target"));
  if (!query) {
    throw cdc::pg::Error(ERRCODE_UNDEFINED_OBJECT,
                         cdc::pg::relation_name(call.oid("target")) + " is not the result of a continuous query", {},
                         "The view mysql_cdc.queries lists the results. For a mapping, call mysql_cdc.remove_table().");
  }
  cdc::queries::keeping_inputs([&] { cdc::queries::remove_query(*query); });
}

extern "C" {
PG_FUNCTION_INFO_V1(cdc_note_write);
Datum cdc_note_write(PG_FUNCTION_ARGS) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "not called by a trigger");
  const Oid table = RelationGetRelid(reinterpret_cast<TriggerData*>(fcinfo->context)->tg_relation);
  cdc::pg::entry([&] { cdc::queries::note_write(table); });
  return PointerGetDatum(nullptr);
}
}
