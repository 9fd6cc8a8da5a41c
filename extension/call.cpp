// Arguments and results of an SQL function.
#include "extension/call.h"

#include <algorithm>
#include <cassert>
#include <memory>

#include "worker/catalog/version.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/tuplestore.h>
}

namespace cdc::extension {

Call::Call(FunctionCallInfoBaseData* info) : info_(info), memory_(CurrentMemoryContext) {
  Oid* types = nullptr;
  char** names = nullptr;
  char* modes = nullptr;
  pg::call([&] {
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(info->flinfo->fn_oid));
    if (!HeapTupleIsValid(function)) elog(ERROR, "cache lookup failed for function %u", info->flinfo->fn_oid);
    get_func_arg_info(function, &types, &names, &modes);
    ReleaseSysCache(function);
    result_type_ = get_func_rettype(info->flinfo->fn_oid);
    if (info->flinfo->fn_retset) InitMaterializedSRF(info, result_type_ != RECORDOID ? MAT_SRF_USE_EXPECTED_DESC : 0);
  });
  // IN arguments are declared before OUT arguments, so the first nargs entries are the inputs.
  types_.assign(types, types + info->nargs);
  if (names != nullptr) names_.assign(names, names + info->nargs);
}

Datum Call::run(FunctionCallInfoBaseData* info, void (*body)(Call&), bool for_any_catalog) {
  return pg::entry([&] {
    if (!for_any_catalog) catalog::require_supported_catalog();
    Call call(info);
    body(call);
    info->isnull = !call.result_ && call.result_type_ != VOIDOID;
    return call.result_.value_or(0);
  });
}

std::size_t Call::position(std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  if (found == names_.end()) {
    throw pg::Error(ERRCODE_INTERNAL_ERROR, "the function has no argument \"" + std::string(name) + "\"");
  }
  return found - names_.begin();
}

bool Call::is_null(std::string_view name) const { return info_->args[position(name)].isnull; }

schema::TableName Call::table_name(std::string_view name) const {
  const std::string written = text(name);
  if (const auto table = schema::parse_table_name(written)) return *table;
  throw pg::Error(ERRCODE_INVALID_NAME,
                  std::string(name) + " " + pg::quote_text(written) + " is not of the form db.table", "",
                  "Write it as 'shop.orders', with backticks around odd names.");
}

Datum Call::datum(std::string_view name) const {
  if (is_null(name)) {
    throw pg::Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "argument \"" + std::string(name) + "\" must not be null", {},
                    "Give it a value, or leave it out if it has a default.");
  }
  return info_->args[position(name)].value;
}

std::string Call::text(std::string_view name) const {
  const Datum value = datum(name);
  const Oid type = types_[position(name)];
  return pg::call([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, value);
  });
}

bool Call::boolean(std::string_view name) const { return DatumGetBool(datum(name)); }

std::int64_t Call::integer(std::string_view name) const { return std::stoll(text(name)); }

Oid Call::oid(std::string_view name) const { return DatumGetObjectId(datum(name)); }

std::optional<std::string> Call::optional_text(std::string_view name) const {
  return is_null(name) ? std::nullopt : std::optional(text(name));
}

std::optional<bool> Call::optional_boolean(std::string_view name) const {
  return is_null(name) ? std::nullopt : std::optional(boolean(name));
}

std::optional<std::int64_t> Call::optional_integer(std::string_view name) const {
  return is_null(name) ? std::nullopt : std::optional(integer(name));
}

std::optional<std::vector<std::string>> Call::optional_texts(std::string_view name) const {
  if (is_null(name)) return std::nullopt;
  const Datum array = datum(name);
  if (pg::call([&] { return array_contains_nulls(DatumGetArrayTypeP(array)); })) {
    throw pg::Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "argument \"" + std::string(name) + "\" must not contain null", {},
                    "Leave that element out.");
  }
  return pg::Record({text(name)}).texts(0);
}

void Call::set_result(const pg::Param& value) {
  assert(!info_->flinfo->fn_retset);
  const pg::InMemory callers(memory_);
  result_ = value.is_null ? std::nullopt : std::optional(value.as(result_type_));
}

void Call::add_row(const std::vector<pg::Param>& values) {
  const auto* set = reinterpret_cast<ReturnSetInfo*>(info_->resultinfo);
  // An older catalog may declare fewer result columns, and gets the first ones.
  if (!info_->flinfo->fn_retset || static_cast<int>(values.size()) < set->setDesc->natts) {
    throw pg::Error(ERRCODE_INTERNAL_ERROR, "the function is not declared to return such rows");
  }
  const pg::Memory row_memory{"mysql_cdc result row"};
  const pg::InMemory in_row(row_memory.get());
  std::vector<Datum> datums(values.size());
  const auto nulls = std::make_unique<bool[]>(values.size());
  for (int i = 0; i < set->setDesc->natts; ++i) {
    nulls[i] = values[i].is_null;
    if (!nulls[i]) datums[i] = values[i].as(TupleDescAttr(set->setDesc, i)->atttypid);
  }
  pg::call([&] { tuplestore_putvalues(set->setResult, set->setDesc, datums.data(), nulls.get()); });
}

}  // namespace cdc::extension
