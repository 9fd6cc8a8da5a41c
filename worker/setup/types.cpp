// An integer counts as the numeric of as many digits, so that the exact numbers are one family.
#include "worker/setup/types.h"

#include <algorithm>
#include <optional>

// PostgreSQL's headers come last.
#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

using apply::PgType;

struct Digits {
  int whole = 0;
  int scale = 0;
};

std::optional<Digits> digits_of(PgType type) {
  if (type.oid == INT2OID) return Digits{5, 0};
  if (type.oid == INT4OID) return Digits{10, 0};
  if (type.oid == INT8OID) return Digits{19, 0};
  if (type.oid != NUMERICOID || type.modifier < 0) return std::nullopt;
  const int precision = (type.modifier - VARHDRSZ) >> 16;
  const int scale = (type.modifier - VARHDRSZ) & 0xffff;
  return scale <= precision ? std::optional(Digits{precision - scale, scale}) : std::nullopt;
}

bool both_among(PgType a, PgType b, Oid narrow, Oid wide) {
  return (a.oid == narrow || a.oid == wide) && (b.oid == narrow || b.oid == wide);
}

std::optional<PgType> family_type(PgType a, PgType b) {
  if (a == b) return a;
  if (both_among(a, b, FLOAT4OID, FLOAT8OID)) return PgType{FLOAT8OID};
  if (both_among(a, b, DATEOID, TIMESTAMPOID)) return PgType{TIMESTAMPOID};
  if (a.oid == BITOID && b.oid == BITOID) return a.modifier > b.modifier ? a : b;
  const auto first = digits_of(a);
  const auto second = digits_of(b);
  if (!first || !second) return std::nullopt;
  if (a.oid != NUMERICOID && b.oid != NUMERICOID) return first->whole > second->whole ? a : b;
  const int scale = std::max(first->scale, second->scale);
  return PgType{NUMERICOID, ((std::max(first->whole, second->whole) + scale) << 16 | scale) + VARHDRSZ};
}

}  // namespace

bool same_family(PgType a, PgType b) { return family_type(a, b).has_value(); }

PgType common_type(PgType a, PgType b) { return family_type(a, b).value_or(PgType{TEXTOID}); }

std::string conversion(const std::string& value, PgType from, PgType to) {
  const std::string type = apply::type_sql(to);
  // MySQL's bits are a number, and grow at the left.
  if (to.oid == BITOID) return "lpad(" + value + "::text, " + std::to_string(to.modifier) + ", '0')::" + type;
  const bool direct = same_family(from, to) || both_among(from, to, TIMESTAMPOID, TIMESTAMPTZOID);
  return value + (direct || to.oid == TEXTOID ? "::" : "::text::") + type;
}

}  // namespace cdc::setup
