// kSettings lists the settings that can change how an expression is parsed or what text a value converts to.
#include "worker/transform/expression.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_proc.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_expr.h>
#include <parser/parser.h>
#include <pgtime.h>
#include <utils/array.h>
#include <utils/bytea.h>
#include <utils/float.h>
#include <utils/guc.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace cdc::transform {
namespace {

struct Setting {
  const char* name;
  const char* value;
  bool (*holds)();
};

constexpr std::array<Setting, 8> kSettings = {{
    {"TimeZone", "UTC", [] { return std::strcmp(pg_get_timezone_name(session_timezone), "UTC") == 0; }},
    {"DateStyle", "ISO, MDY", [] { return DateStyle == USE_ISO_DATES && DateOrder == DATEORDER_MDY; }},
    {"IntervalStyle", "postgres", [] { return IntervalStyle == INTSTYLE_POSTGRES; }},
    {"extra_float_digits", "1", [] { return extra_float_digits > 0; }},
    {"bytea_output", "hex", [] { return bytea_output == BYTEA_OUTPUT_HEX; }},
    {"standard_conforming_strings", "on", [] { return standard_conforming_strings; }},
    {"array_nulls", "on", [] { return Array_nulls; }},
    {"transform_null_equals", "off", [] { return !Transform_null_equals; }},
}};

bool may_run_user_code(Oid function, void* /*context*/) {
  return function >= FirstUnpinnedObjectId || func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

// A user's type can enter only through one of these nodes, and a built-in function might call its code.
bool has_user_code(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, CoerceToDomain) || IsA(node, RowExpr) || IsA(node, MinMaxExpr)) return true;
  const bool is_leaf = IsA(node, Const) || IsA(node, Var) || IsA(node, CaseTestExpr);
  const bool retypes = IsA(node, RelabelType) || IsA(node, CoerceViaIO) || IsA(node, ArrayCoerceExpr);
  if ((is_leaf || retypes) && exprType(node) >= FirstUnpinnedObjectId) return true;
  return check_functions_in_node(node, may_run_user_code, nullptr) ||
         expression_tree_walker(node, pg::compat::as_walker(has_user_code), context);
}

}  // namespace

ExpressionScope::ExpressionScope(Oid role) : role_(role) {
  for (const Setting& setting : kSettings) {
    if (!setting.holds()) pg::set_scoped(setting.name, setting.value);
  }
}

bool is_built_in(Node* planned) {
  return !pg::call([&] { return has_user_code(planned, nullptr); });
}

bool has_default_settings() {
  return std::all_of(kSettings.begin(), kSettings.end(), [](const Setting& setting) { return setting.holds(); });
}

std::uint64_t definitions_version() {
  static std::uint64_t version = 0;
  if (version == 0) {
    version = 1;
    for (const int cache : {PROCOID, TYPEOID, CONSTROID, CASTSOURCETARGET, OPEROID, AUTHOID, AUTHMEMROLEMEM}) {
      CacheRegisterSyscacheCallback(
          cache, [](Datum, int, uint32) { ++version; }, 0);
    }
  }
  return version;
}

}  // namespace cdc::transform
