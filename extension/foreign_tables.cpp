// The handler of the foreign-data wrapper.
#include "worker/foreign/import.h"
#include "worker/foreign/plan.h"
#include "worker/foreign/scan.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <foreign/fdwapi.h>

PG_FUNCTION_INFO_V1(cdc_handle_foreign_tables);
Datum cdc_handle_foreign_tables(FunctionCallInfo /*fcinfo*/) {
  FdwRoutine* routine = makeNode(FdwRoutine);
  cdc::foreign::set_plan_callbacks(*routine);
  cdc::foreign::set_scan_callbacks(*routine);
  cdc::foreign::set_import_callback(*routine);
  PG_RETURN_POINTER(routine);
}
}
