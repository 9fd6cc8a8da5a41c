// A Cast is planned once as a list of steps, each an ExprState over a CaseTestExpr or a function of this file. What
// `types => 'native'` and `time_zone` need is all done by such functions, which need no ExpressionScope for each row.
#include "worker/transform/cast.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/transform/expression.h"
#include "worker/values/allocator.h"
#include "worker/values/extension_types.h"
#include "worker/values/jsonb.h"
#include "worker/values/numbers.h"
#include "worker/values/time_zone.h"
#include "worker/values/types.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_collation.h>
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <mb/pg_wchar.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_coerce.h>
#include <parser/parse_collate.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
#include <utils/uuid.h>
}

namespace cdc::transform {
namespace {

constexpr const char* kNoEmptyLabel = "its enum type has no label for the empty ENUM value";

bool is_text(Oid type) { return type == TEXTOID || type == VARCHAROID || type == BPCHAROID; }
bool is_float(Oid type) { return type == FLOAT4OID || type == FLOAT8OID; }
bool is_timestamp(Oid type) { return type == TIMESTAMPOID || type == TIMESTAMPTZOID; }
bool is_exact_number(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID; }

values::PgType base_type(values::PgType type) {
  type.oid = pg::call([&] { return getBaseTypeAndTypmod(type.oid, &type.modifier); });
  return type;
}

bool is_assignable(Oid from, Oid to) {
  return pg::call([&] { return can_coerce_type(1, &from, &to, COERCION_ASSIGNMENT); });
}

Node* operand(Oid type) {
  CaseTestExpr* node = makeNode(CaseTestExpr);
  node->typeId = type;
  node->typeMod = -1;
  node->collation = get_typcollation(type);
  return reinterpret_cast<Node*>(node);
}

Node* through_text(Oid from, Oid to) {
  return pg::call([&] {
    CoerceViaIO* node = makeNode(CoerceViaIO);
    node->arg = reinterpret_cast<Expr*>(operand(from));
    node->resulttype = to;
    node->location = -1;
    return reinterpret_cast<Node*>(node);
  });
}

// Null if PostgreSQL has no such cast.
Node* coercion(Oid from, values::PgType to, CoercionContext context) {
  return pg::call([&] {
    return coerce_to_target_type(nullptr, operand(from), from, to.oid, to.modifier, context, COERCE_IMPLICIT_CAST, -1);
  });
}

Node* conversion(Oid from, Oid to) {
  // PostgreSQL's own casts keep only 6 or 15 digits of a float, and add a netmask to an address.
  if ((is_float(from) && to == NUMERICOID) || (from == INETOID && to == TEXTOID)) return through_text(from, to);
  return coercion(from, {to}, COERCION_EXPLICIT);
}

Datum bits_to_numeric(Datum bits) {
  values::Allocator memory;
  return values::numeric_from_integer(values::integer_from_bits(bits), false, memory);
}

pg::Error would_be_cut(const std::string& shown) {
  return {ERRCODE_DATA_EXCEPTION, "\"" + shown + "\" would be cut or rounded"};
}

Datum to_boolean(std::int64_t number) {
  if (number != 0 && number != 1) throw would_be_cut(std::to_string(number));
  return BoolGetDatum(number == 1);
}

Datum text_to_enum(Datum value, Oid type) {
  const char* label = TextDatumGetCString(value);
  if (*label == '\0' && !SearchSysCacheExists2(ENUMTYPOIDNAME, ObjectIdGetDatum(type), CStringGetDatum(label))) {
    throw pg::Error(ERRCODE_INVALID_TEXT_REPRESENTATION, kNoEmptyLabel);
  }
  return DirectFunctionCall2(enum_in, CStringGetDatum(label), ObjectIdGetDatum(type));
}

// MariaDB fills an added JSON NOT NULL column with the empty string, where MySQL fills it with JSON's null.
Datum json_to_jsonb(Datum text) {
  const std::string_view document = values::varlena_bytes(text);
  binlog::Arena arena;
  return values::make_jsonb(binlog::JsonText{document.empty() ? "null" : document}, arena).jsonb;
}

Datum bytes_to_uuid(Datum value) {
  const std::string_view bytes = values::varlena_bytes(value);
  if (bytes.size() != UUID_LEN) {
    throw pg::Error(ERRCODE_INVALID_BINARY_REPRESENTATION, "a uuid has 16 bytes, not " + std::to_string(bytes.size()));
  }
  return values::pointer_datum(bytes.data());
}

// A label of a SET cannot hold a comma.
Datum set_to_array(Datum members) {
  return DirectFunctionCall2Coll(text_to_array, C_COLLATION_OID, members, CStringGetTextDatum(","));
}

// MySQL puts the SRID before the WKB. PostGIS wants it after the byte order and the type, which then has a flag set.
Datum spatial_to_ewkb(Datum value) {
  constexpr std::size_t kSrid = 4;
  constexpr std::size_t kOrderAndType = 5;
  constexpr char kHasSrid = 0x20;
  const std::string_view stored = values::varlena_bytes(value);
  if (stored.size() < kSrid + kOrderAndType || stored[kSrid] != 1) {
    throw pg::Error(ERRCODE_INVALID_BINARY_REPRESENTATION, "the value is not a geometry in MySQL's format");
  }
  const Datum result = values::Allocator().varlena(stored);
  char* bytes = DatumGetPointer(result) + values::Allocator::kHeader;
  std::rotate(bytes, bytes + kSrid, bytes + kSrid + kOrderAndType);
  bytes[kOrderAndType - 1] |= kHasSrid;
  return result;
}

std::string shown(Oid type, Datum value) {
  constexpr int kLongest = 64;
  return pg::call([&] {
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &function, &is_varlena);
    char* text = OidOutputFunctionCall(function, value);
    const int size = static_cast<int>(std::strlen(text));
    return size <= kLongest ? text : psprintf("%.*s...", pg_mbcliplen(text, size, kLongest), text);
  });
}

}  // namespace

Cast::Cast(values::PgType from, values::PgType to, std::string column)
    : from_(from), to_(to), column_(std::move(column)), memory_(CurrentMemoryContext) {
  plan_all();
}

Cast::Cast(const schema::Column& source, values::PgType to, std::string column, std::string time_zone)
    : from_(values::natural_type(source)),
      to_(to),
      column_(std::move(column)),
      mysql_type_(source.type),
      is_json_(source.is_json),
      time_zone_(std::move(time_zone)),
      memory_(CurrentMemoryContext) {
  plan_all();
}

void Cast::plan_all() {
  if (from_ == to_) return;
  const values::PgType from = base_type(from_);
  const values::PgType base = base_type(to_);
  if (base.oid != to_.oid) {
    domain_ = to_.oid;
    built_in_ = false;
  }
  if (from.oid != base.oid) plan(from, base.oid);
  if (base.modifier >= 0 && from != base) {
    // PostGIS gives a value without an SRID that of the column, and raises for all else that does not fit.
    const Loss loss = values::is_postgis(base.oid) ? Loss::kNone : Loss::kPossible;
    add(base.oid, coercion(base.oid, base, COERCION_ASSIGNMENT), nullptr, loss);
  }
  if (!steps_.empty()) context_ = pg::call([] { return CreateStandaloneExprContext(); });
}

void Cast::plan(values::PgType from, Oid to) {
  if (is_timestamp(from.oid) && is_timestamp(to)) {
    if (mysql_type_ != schema::Type::kDateTime || time_zone_.empty()) return;  // in UTC they are the same number
    const values::TimeZone zone(time_zone_);
    steps_.push_back({.rewrite = [zone](Datum time) { return Int64GetDatum(zone.instant_of(DatumGetInt64(time))); }});
    may_merge_ = zone.skips_times();
  } else if (is_json_ && to == JSONBOID) {
    steps_.push_back({.rewrite = json_to_jsonb});
    may_merge_ = true;
  } else if (from.oid == INT2OID && to == BOOLOID) {
    steps_.push_back({.rewrite = [](Datum number) { return to_boolean(DatumGetInt16(number)); }});
  } else if (from == values::PgType{BITOID, 1} && to == BOOLOID) {
    steps_.push_back({.rewrite = [](Datum bit) { return BoolGetDatum(values::integer_from_bits(bit) == 1); }});
  } else if (mysql_type_ == schema::Type::kSet && pg::call([&] { return type_is_array(to); })) {
    steps_.push_back({.rewrite = set_to_array});
    if (to != TEXTARRAYOID) add(TEXTARRAYOID, through_text(TEXTARRAYOID, to), nullptr, Loss::kNone);
    may_merge_ = to != TEXTARRAYOID;
  } else if (is_text(from.oid)) {
    if (from.oid == BPCHAROID) convert(BPCHAROID, TEXTOID, Loss::kNone);
    plan_from_text(to);
    // Most types read several spellings of one value. char(n) ignores trailing spaces, which a CHAR never has.
    may_merge_ = to == BPCHAROID ? mysql_type_ != schema::Type::kChar
                                 : !is_text(to) && !pg::call([&] { return type_is_enum(to); });
  } else if (is_text(to) || pg::call([&] { return TypeCategory(to); }) == TYPCATEGORY_STRING) {
    convert(from.oid, TEXTOID, Loss::kNone);
    plan_from_text(to);
  } else if (from.oid == BITOID && from.modifier > 0 && from.modifier <= 64 && is_exact_number(to)) {
    steps_.push_back({.rewrite = bits_to_numeric});
    if (to != NUMERICOID) plan({NUMERICOID}, to);
  } else if (is_exact_number(from.oid) && to == BOOLOID) {
    if (from.oid != INT4OID) convert(from.oid, INT4OID, Loss::kPossible);
    convert(INT4OID, BOOLOID, Loss::kPossible);
  } else if (from.oid == BYTEAOID && to == UUIDOID) {
    steps_.push_back({.rewrite = bytes_to_uuid});
  } else if (from.oid == BYTEAOID && values::is_postgis(to)) {
    if (mysql_type_ == schema::Type::kGeometry) steps_.push_back({.rewrite = spatial_to_ewkb});
    convert(BYTEAOID, to, Loss::kNone);
  } else if (is_assignable(from.oid, to)) {
    const bool widens = is_exact_number(from.oid) && from.oid != NUMERICOID && is_exact_number(to);  // or raises
    convert(from.oid, to, widens ? Loss::kNone : Loss::kPossible);
  } else {
    refuse();
  }
}

void Cast::plan_from_text(Oid to) {
  if (is_text(to) || values::is_citext(to)) return;  // all four are stored alike
  if (pg::call([&] { return type_is_enum(to); })) {
    steps_.push_back({.rewrite = [to](Datum text) { return text_to_enum(text, to); }});
  } else if (to == DATEOID) {  // whose input function would drop a time of day
    add(TEXTOID, through_text(TEXTOID, TIMESTAMPOID), nullptr, Loss::kNone);
    convert(TIMESTAMPOID, DATEOID, Loss::kPossible);
  } else if (to == NAMEOID || to == CHAROID) {  // whose input functions cut
    add(TEXTOID, through_text(TEXTOID, to), through_text(to, TEXTOID), Loss::kPossible);
  } else {
    add(TEXTOID, through_text(TEXTOID, to), nullptr, Loss::kNone);
  }
}

void Cast::convert(Oid from, Oid to, Loss loss) {
  Node* back = loss == Loss::kPossible ? conversion(to, from) : nullptr;
  if (loss == Loss::kPossible && back == nullptr) refuse();
  add(from, conversion(from, to), back, loss);
}

void Cast::add(Oid from, Node* forward, Node* back, Loss loss) {
  if (forward == nullptr) refuse();
  Step step{.from = from, .forward = compile(forward), .back = back != nullptr ? compile(back) : nullptr};
  if (loss == Loss::kPossible) {
    step.equal = pg::call([&]() -> FmgrInfo* {
      const Oid equals = lookup_type_cache(from, TYPECACHE_EQ_OPR)->eq_opr;
      if (!OidIsValid(equals)) return nullptr;
      auto* function = static_cast<FmgrInfo*>(palloc(sizeof(FmgrInfo)));
      fmgr_info(get_opcode(equals), function);
      return function;
    });
  }
  steps_.push_back(step);
}

ExprState* Cast::compile(Node* expression) {
  Expr* planned = pg::call([&] {
    assign_expr_collations(nullptr, expression);
    return expression_planner(reinterpret_cast<Expr*>(expression));
  });
  built_in_ = built_in_ && transform::is_built_in(reinterpret_cast<Node*>(planned));
  return pg::call([&] { return ExecInitExpr(planned, nullptr); });
}

void Cast::refuse() const {
  pg::Error error(ERRCODE_DATATYPE_MISMATCH,
                  "column \"" + column_ + "\" is of type " + values::type_sql(to_) +
                      ", which cannot take values of type " + values::type_sql(from_),
                  "PostgreSQL has no assignment cast between them that keeps the whole value.",
                  "Change the column's type to " + values::type_sql(from_) + ", or convert the value in a query.");
  error.column_name = column_;
  throw error;
}

Datum Cast::evaluate(ExprState* expression, Datum value) const {
  assert(context_ != nullptr);
  context_->caseValue_datum = value;
  context_->caseValue_isNull = false;
  bool is_null = false;
  const Datum result = ExecEvalExpr(expression, context_, &is_null);
  if (is_null) throw pg::Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "the cast gave NULL");
  return result;
}

// May raise, so call it within pg::call.
Datum Cast::apply_step(const Step& step, Datum value) const {
  if (step.rewrite != nullptr) return step.rewrite(value);
  const Datum result = evaluate(step.forward, value);
  if (step.equal == nullptr) return result;
  const Datum again = step.back != nullptr ? evaluate(step.back, result) : result;
  if (!DatumGetBool(FunctionCall2Coll(step.equal, DEFAULT_COLLATION_OID, value, again))) {
    throw would_be_cut(shown(step.from, value));
  }
  return result;
}

Datum Cast::apply(Datum value, bool is_null) {
  try {
    return pg::call([&] {
      Datum result = value;
      for (const Step& step : steps_) {
        if (!is_null) result = apply_step(step, result);
      }
      if (domain_ != 0) domain_check(result, is_null, domain_, &domain_cache_, memory_);
      return result;
    });
  } catch (pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.sqlstate);
    if (category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) {
      error.message = "column \"" + column_ + "\" cannot take a value: " + error.message;
      if (!hint_.empty()) error.hint = hint_;
      if (error.hint.empty()) error.hint = "Give the column a type that holds every value of the source's.";
    } else {
      error.context += (error.context.empty() ? "" : "\n") + ("casting a value for column \"" + column_ + "\"");
    }
    error.column_name = column_;
    throw;
  }
}

bool lacks_empty_label(const pg::Error& error) {
  return error.sqlstate == ERRCODE_INVALID_TEXT_REPRESENTATION && error.message.ends_with(kNoEmptyLabel);
}

}  // namespace cdc::transform
