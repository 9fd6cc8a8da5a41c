// from_plain follows Cast::plan, case by case.
#include "worker/transform/stored_values.h"

#include <algorithm>

#include "worker/pg/error.h"
#include "worker/values/extension_types.h"
#include "worker/values/time_zone.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
}

namespace cdc::transform {
namespace {

using schema::Type;
using values::PgType;

Oid base_of(PgType type) {
  return pg::call([&] { return getBaseType(type.oid); });
}

bool is_whole_number(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID; }
bool holds_text(Oid type) { return type == TEXTOID || type == VARCHAROID || values::is_citext(type); }

bool holds_members(const schema::Column& column, Oid type) {
  return column.type == Type::kSet && pg::call([&] { return type_is_array(type); });
}

std::string as_type(const std::string& value, PgType type) { return "(" + value + ")::" + values::type_sql(type); }

std::string bits_from_number(const std::string& number, PgType bits) {
  // A BIT(64) may exceed bigint, whose bits are the same 2^64 lower.
  const std::string wrapped = "(" + number + ")::numeric";
  return as_type("(" + wrapped + " - div(" + wrapped + ", 9223372036854775808) * 18446744073709551616)::int8", bits);
}

std::string number_from_bits(const std::string& bits) {
  return "mod((" + bits + ")::int8 + 18446744073709551616, 18446744073709551616)";
}

// As values::make_jsonb and Cast do.
std::string document_from_text(const std::string& text) {
  return "regexp_replace(CASE WHEN " + text + " = '' THEN 'null' ELSE " + text +
         R"( END, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::jsonb)";
}

// MySQL puts the SRID before the WKB. PostGIS has it after the byte order and the type, which then has a flag set.
std::string ewkb_from_spatial(const std::string& v) {
  return "(set_byte(substr(" + v + ", 5, 5), 4, get_byte(" + v + ", 8) | 32) || substr(" + v + ", 1, 4) || substr(" +
         v + ", 10))";
}

std::string spatial_from_ewkb(const std::string& v) {
  return "(CASE WHEN get_byte(" + v + ", 4) & 32 = 0 THEN int4send(0) || " + v + " ELSE substr(" + v +
         ", 6, 4) || set_byte(substr(" + v + ", 1, 5), 4, get_byte(" + v + ", 4) # 32) || substr(" + v + ", 10) END)";
}

}  // namespace

std::optional<PgType> stored_type(const catalog::Mapping& mapping, const std::string& source_column) {
  const auto pair = std::ranges::find(mapping.columns, source_column, &catalog::ColumnPair::source);
  if (pair == mapping.columns.end()) return std::nullopt;
  PgType type;
  pg::call([&] {
    const AttrNumber number = get_attnum(mapping.target, pair->target.c_str());
    Oid collation = InvalidOid;
    if (number > 0) get_atttypetypmodcoll(mapping.target, number, &type.oid, &type.modifier, &collation);
  });
  return type.oid == InvalidOid ? std::nullopt : std::optional(type);
}

std::string StoredValues::from_plain(const std::string& value) const {
  const PgType plain = values::natural_type(column);
  if (plain == stored) return value;
  const Oid to = base_of(stored);
  const std::string v = "(" + value + ")";
  if (column.type == Type::kDateTime && to == TIMESTAMPTZOID) {
    return as_type(values::TimeZone(time_zone).convert_sql(v), stored);
  }
  if (holds_members(column, to)) return as_type("string_to_array(" + v + ", ',')", stored);
  if (column.is_json && to == JSONBOID) return as_type(document_from_text(v), stored);
  if (plain.oid == BITOID && to == BOOLOID) return as_type(v + "::int4::bool", stored);
  if (plain.oid == BITOID && is_whole_number(to)) return as_type(number_from_bits(v), stored);
  if (is_whole_number(plain.oid) && to == BOOLOID) return as_type(v + "::int4::bool", stored);
  if (plain.oid == BYTEAOID && to == UUIDOID) return as_type("encode(" + v + ", 'hex')", stored);
  if (column.type == Type::kGeometry && values::is_postgis(to)) return as_type(ewkb_from_spatial(v), stored);
  if (plain.oid == INETOID && (holds_text(to) || to == BPCHAROID)) return as_type("abbrev(" + v + ")", stored);
  const bool is_float = plain.oid == FLOAT4OID || plain.oid == FLOAT8OID;
  return as_type(is_float && to == NUMERICOID ? v + "::text" : v, stored);
}

std::string StoredValues::to_plain(const std::string& value) const {
  const PgType plain = values::natural_type(column);
  if (plain == stored) return value;
  const Oid from = base_of(stored);
  const std::string v = "(" + value + ")";
  if (column.type == Type::kDateTime && from == TIMESTAMPTZOID) return values::TimeZone(time_zone).convert_sql(v);
  if (holds_members(column, from)) return "array_to_string(" + v + ", ',')";
  if (from == BOOLOID) return plain.oid == TEXTOID ? v + "::int4::text" : as_type(v + "::int4", plain);
  if (plain.oid == BITOID && is_whole_number(from)) return bits_from_number(v, plain);
  if (plain.oid == BYTEAOID && from == UUIDOID) return "uuid_send(" + v + ")";
  if (column.type == Type::kGeometry && values::is_postgis(from)) return spatial_from_ewkb(v + "::bytea");
  if (plain.oid == TEXTOID && from == INETOID) return "abbrev(" + v + ")";
  const bool would_round = (from == FLOAT4OID || from == FLOAT8OID) && plain.oid == NUMERICOID;
  return as_type(values::is_citext(from) || would_round ? v + "::text" : v, plain);
}

std::string StoredValues::plain_from_json(const std::string& json) const {
  const PgType plain = values::natural_type(column);
  const std::string j = "(" + json + ")";
  const std::string text = "(" + j + " #>> '{}')";
  const auto when = [&](const char* kind) { return " WHEN jsonb_typeof(" + j + ") = '" + kind + "' THEN "; };
  const std::string elements = "ARRAY(SELECT jsonb_array_elements_text(" + j + "))";
  // Without the modifier, so that no number is rounded to another.
  const std::string parsed = as_type(text, {plain.oid, plain.oid == BITOID ? plain.modifier : -1});
  if (plain.oid == JSONBOID || (column.is_json && base_of(stored) == JSONBOID)) {
    return as_type("nullif(" + j + ", 'null')", plain);
  }
  if (column.type == Type::kSet) {
    return "(CASE" + when("array") + "array_to_string(" + elements + ", ',') ELSE " + text + " END)";
  }
  if (column.type == Type::kDateTime) {
    const std::string has_offset = text + " ~* ':[0-9.]+ *([+-][0-9]|z|utc)'";
    return "(CASE WHEN " + has_offset + " THEN " + values::TimeZone(time_zone).convert_sql(text + "::timestamptz") +
           " ELSE " + parsed + " END)";
  }
  if (plain.oid == FLOAT4ARRAYOID) return "(CASE" + when("array") + elements + "::float4[] ELSE " + parsed + " END)";
  if (plain.oid == BYTEAOID) {
    const std::string is_uuid = text + " ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'";
    return "(CASE WHEN " + is_uuid + " THEN uuid_send(" + text + "::uuid) ELSE " + parsed + " END)";
  }
  if (plain.oid != BITOID && !is_whole_number(plain.oid)) return parsed;
  const std::string flag = when("boolean") + as_type(text + "::bool::int4", plain);
  const std::string number = plain.oid == BITOID && is_whole_number(base_of(stored))
                                 ? when("number") + bits_from_number(text, plain)
                                 : std::string();
  return "(CASE" + flag + number + " ELSE " + parsed + " END)";
}

bool StoredValues::is_reversible() const {
  const Oid plain = values::natural_type(column).oid;
  const Oid type = base_of(stored);
  // Any other pair is cast back by Cast, which refuses a value that does not return.
  if (plain != TEXTOID) return !is_ambiguous();
  if (holds_members(column, type)) return type == TEXTARRAYOID;
  return holds_text(type) || (type == BPCHAROID && column.type == Type::kChar) ||
         pg::call([&] { return type_is_enum(type); });
}

bool StoredValues::is_ambiguous() const {
  return column.type == Type::kDateTime && base_of(stored) == TIMESTAMPTZOID &&
         values::TimeZone(time_zone).skips_times();
}

}  // namespace cdc::transform
