// The SQL functions that work on history: as_of, undo_sql and purge_history. worker/recovery does their work.
#include <memory>

#include "extension/call.h"
#include "worker/catalog/version.h"
#include "worker/pg/error.h"
#include "worker/recovery/as_of.h"
#include "worker/recovery/purge_history.h"
#include "worker/recovery/undo.h"
#include "worker/values/allocator.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <storage/lmgr.h>
#include <utils/lsyscache.h>
#include <utils/timestamp.h>
#include <utils/tuplestore.h>
}

using namespace cdc;

namespace {

// Not a CDC_FUNCTION: the result's type depends on the first argument, and the planner may add undeclared ones.
void run_as_of(FunctionCallInfo call) {
  catalog::require_supported_catalog();
  const Oid target = pg::call([&] { return get_typ_typrelid(get_fn_expr_argtype(call->flinfo, 0)); });
  if (target == InvalidOid) {
    throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, "the first argument of as_of must have a target's row type", "",
                    "Write it as NULL::shop.orders.");
  }
  const bool is_time = get_fn_expr_argtype(call->flinfo, 1) == TIMESTAMPTZOID;
  if (call->args[1].isnull) {
    throw pg::Error(ERRCODE_NULL_VALUE_NOT_ALLOWED,
                    std::string("argument \"") + (is_time ? "at" : "before") + "\" must not be null", "",
                    "Give a time, or the position or GTID of a transaction.");
  }
  const Datum given = call->args[1].value;
  const auto moment = is_time ? recovery::WantedMoment(DatumGetTimestampTz(given))
                              : recovery::WantedMoment(std::string(values::varlena_bytes(given)));

  // The lock comes first, so that the columns stay as they are described here.
  pg::call([&] {
    LockRelationOid(target, AccessShareLock);
    InitMaterializedSRF(call, 0);
  });
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
  const auto width = static_cast<std::size_t>(result->setDesc->natts);
  std::vector<Datum> datums(width);
  const auto nulls = std::make_unique<bool[]>(width);
  recovery::as_of(
      target, moment, recovery::passed_conditions(call),
      [&](std::span<const Datum> values, std::span<const bool> are_null) {
        for (std::size_t i = 0, next = 0; i < width; ++i) {
          const bool is_dropped = TupleDescAttr(result->setDesc, static_cast<int>(i))->attisdropped;
          nulls[i] = is_dropped || are_null[next];
          datums[i] = is_dropped ? 0 : values[next++];
        }
        pg::call([&] { tuplestore_putvalues(result->setResult, result->setDesc, datums.data(), nulls.get()); });
      });
}

}  // namespace

extern "C" {

PG_FUNCTION_INFO_V1(cdc_as_of);
Datum cdc_as_of(PG_FUNCTION_ARGS) {
  pg::entry([&] { run_as_of(fcinfo); });
  return 0;
}

PG_FUNCTION_INFO_V1(cdc_as_of_support);
Datum cdc_as_of_support(PG_FUNCTION_ARGS) {
  recovery::pass_conditions(reinterpret_cast<Node*>(PG_GETARG_POINTER(0)));
  PG_RETURN_POINTER(nullptr);
}
}

CDC_FUNCTION(cdc_undo_sql) {
  const catalog::Source source = catalog::require_source(call.text("source"));
  recovery::undo_sql(source, call.text("transaction"), [&](std::string_view line) { call.add_row({line}); });
}

CDC_FUNCTION(cdc_purge_history) {
  const Oid target = call.oid("target");
  call.set_result(recovery::purge_history(target, DatumGetTimestampTz(call.datum("before"))));
}
