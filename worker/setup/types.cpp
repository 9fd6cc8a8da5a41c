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

using values::PgType;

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

bool is_integer(PgType type) { return type.oid == INT2OID || type.oid == INT4OID || type.oid == INT8OID; }
bool is_exact(PgType type) { return is_integer(type) || type.oid == NUMERICOID; }
bool is_float(PgType type) { return type.oid == FLOAT4OID || type.oid == FLOAT8OID; }
bool fits_double(PgType type) { return is_float(type) || type.oid == INT2OID || type.oid == INT4OID; }
bool is_moment(PgType type) { return type.oid == DATEOID || type.oid == TIMESTAMPOID || type.oid == TIMESTAMPTZOID; }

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

PgType holding_type(PgType a, PgType b) {
  // The values of a shorter bit string cannot be written to a longer one.
  if (a.oid == BITOID && a != b) return {TEXTOID};
  if (const auto type = family_type(a, b)) return *type;
  if (fits_double(a) && fits_double(b)) return {FLOAT8OID};
  if ((is_exact(a) || is_float(a)) && (is_exact(b) || is_float(b))) return {NUMERICOID};
  if (is_moment(a) && is_moment(b)) return {TIMESTAMPTZOID};
  return {TEXTOID};
}

bool converts_exactly(PgType written, PgType from, PgType to) {
  if (written == from) return true;
  if (holding_type(from, written) != from) return false;
  if (written == to) return true;
  // By way of numeric(9,2), 5 becomes '5.00'. By way of a double, the float 0.1 becomes 0.10000000149011612.
  if (to.oid == TEXTOID) return is_integer(written) && is_integer(from);
  return written.oid != FLOAT4OID;
}

std::string conversion(const std::string& value, PgType from, PgType to) {
  const std::string type = values::type_sql(to);
  // MySQL's bits are a number, and grow at the left.
  if (to.oid == BITOID) return "lpad(" + value + "::text, " + std::to_string(to.modifier) + ", '0')::" + type;
  // A cast would add a netmask.
  if (from.oid == INETOID && to.oid == TEXTOID) return "abbrev(" + value + ")";
  const bool direct =
      same_family(from, to) || (is_exact(from) && is_exact(to)) || both_among(from, to, TIMESTAMPOID, TIMESTAMPTZOID);
  return value + (direct || to.oid == TEXTOID ? "::" : "::text::") + type;
}

}  // namespace cdc::setup
