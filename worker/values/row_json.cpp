// A row as a jsonb object, for people to read.
#include "worker/values/row_json.h"

#include <cassert>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/fmgrprotos.h>
}

namespace cdc::values {

// jsonb_build_object() learns its arguments' types from the expression that calls it, so one is made up.
Datum to_jsonb(std::span<const std::string> names, std::span<const Oid> types, const Row& row) {
  assert(names.size() == types.size());
  return pg::call([&] {
    auto* call = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(2 * names.size())));
    List* arguments = NIL;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (row.cells[i] != Cell::kValue && row.cells[i] != Cell::kNull) continue;
      call->args[list_length(arguments)] = {CStringGetTextDatum(names[i].c_str()), false};
      arguments = lappend(arguments, makeVar(1, 1, TEXTOID, -1, InvalidOid, 0));
      call->args[list_length(arguments)] = {row.values[i], row.cells[i] == Cell::kNull};
      arguments = lappend(arguments, makeVar(1, 1, types[i], -1, InvalidOid, 0));
    }
    FmgrInfo function{};
    function.fn_mcxt = CurrentMemoryContext;
    function.fn_expr = reinterpret_cast<Node*>(
        makeFuncExpr(F_JSONB_BUILD_OBJECT_ANY, JSONBOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    InitFunctionCallInfoData(*call, &function, static_cast<short>(list_length(arguments)), InvalidOid, nullptr,
                             nullptr);
    return jsonb_build_object(call);
  });
}

}  // namespace cdc::values
