// The type and the name that a source's column has in a created target.
#include "worker/values/types.h"

#include <algorithm>
#include <array>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
}

namespace cdc::values {
namespace {

PgType numeric(std::uint64_t precision, int scale) {
  return {NUMERICOID, ((static_cast<std::int32_t>(precision) << 16) | scale) + VARHDRSZ};
}

}  // namespace

PgType natural_type(const schema::Column& column) {
  using schema::Type;
  switch (column.type) {
    case Type::kTinyInt:
    case Type::kYear:
      return {INT2OID};
    case Type::kSmallInt:
      return {column.is_unsigned ? Oid{INT4OID} : Oid{INT2OID}};
    case Type::kMediumInt:
      return {INT4OID};
    case Type::kInt:
      return {column.is_unsigned ? Oid{INT8OID} : Oid{INT4OID}};
    case Type::kBigInt:
      return column.is_unsigned ? numeric(20, 0) : PgType{INT8OID};
    case Type::kDecimal:
      return numeric(column.length, column.scale);
    case Type::kFloat:
      return {FLOAT4OID};
    case Type::kDouble:
      return {FLOAT8OID};
    case Type::kBit:
      return {BITOID, static_cast<std::int32_t>(column.length)};
    case Type::kDate:
      return {DATEOID};
    case Type::kDateTime:
      return {TIMESTAMPOID};
    case Type::kTimestamp:
      return {TIMESTAMPTZOID};
    case Type::kTime:
      return {INTERVALOID};
    case Type::kChar:
    case Type::kVarChar:
    case Type::kText:
    case Type::kEnum:
    case Type::kSet:
      return {TEXTOID};
    case Type::kBinary:
    case Type::kVarBinary:
    case Type::kBlob:
    case Type::kGeometry:
      return {BYTEAOID};
    case Type::kJson:
      return {JSONBOID};
    case Type::kUuid:
      return {UUIDOID};
    case Type::kInet4:
    case Type::kInet6:
      return {INETOID};
    case Type::kVector:
      return {FLOAT4ARRAYOID};
  }
  throw pg::Error(ERRCODE_INTERNAL_ERROR, "column \"" + column.name + "\" has no known type");
}

std::string type_sql(PgType type) {
  return pg::call([&] { return format_type_with_typemod(type.oid, type.modifier); });
}

std::string natural_name(const std::string& name, bool lowercase) {
  const int size = pg_encoding_mbcliplen(PG_UTF8, name.c_str(), static_cast<int>(name.size()), NAMEDATALEN - 1);
  std::string result = name.substr(0, size);
  if (lowercase) std::transform(result.begin(), result.end(), result.begin(), pg_ascii_tolower);
  constexpr std::array<std::string_view, 6> kSystemColumns{"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"};
  return std::ranges::count(kSystemColumns, result) > 0 ? result + "_" : result;
}

}  // namespace cdc::values
