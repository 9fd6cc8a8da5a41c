// The SQL functions of a cut-over, and the trigger that prepare_cutover puts on targets.
#include "extension/call.h"
#include "worker/catalog/connection_options.h"
#include "worker/cutover/assess.h"
#include "worker/cutover/cut_over.h"
#include "worker/cutover/prepare.h"
#include "worker/inspect/wait_for.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/precheck/change_log.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type_d.h>
#include <commands/trigger.h>
}

using namespace cdc;

CDC_FUNCTION(cdc_plan_cutover) {
  const catalog::Source source = catalog::require_source(call.text("source"));
  source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
  const pg::AsRole caller(pg::current_role());
  cutover::Plan plan(source, connection);
  cutover::assess(plan);
  const auto or_null = [](const std::string& text) { return text.empty() ? std::nullopt : std::optional(text); };
  for (const cutover::Item& item : plan.items) {
    call.add_row({item.target() == 0 ? pg::Param(std::nullopt) : pg::Param(item.target()), to_string(item.kind),
                  item.name, to_string(item.status), or_null(sql_of(item)), or_null(item.detail)});
  }
}

CDC_FUNCTION(cdc_prepare_cutover) { cutover::prepare(call.text("source")); }

CDC_FUNCTION(cdc_cut_over) {
  std::vector<std::string> skip;
  if (!call.is_null("skip")) {
    const pg::AsRole caller(pg::current_role());
    for (const pg::Record& row : pg::query("SELECT unnest($1)", {pg::Param(TEXTARRAYOID, call.datum("skip"))})) {
      if (row.is_null(0)) throw pg::Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "skip must not hold NULL");
      skip.push_back(row.text(0));
    }
  }
  cutover::cut_over(call.text("source"), inspect::deadline_after(call.datum("timeout")), skip);
}

extern "C" {
PG_FUNCTION_INFO_V1(cdc_log_change);
Datum cdc_log_change(PG_FUNCTION_ARGS) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "not called by a trigger");
  const auto* trigger = reinterpret_cast<TriggerData*>(fcinfo->context);
  pg::entry([&] { precheck::log_change(*trigger); });
  return PointerGetDatum(nullptr);
}
}
