// Names a type for a layout, and converts a recorded value to a later type of its column.
#include "worker/history/recorded_types.h"

#include <algorithm>
#include <string_view>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/lsyscache.h>
}

namespace cdc::history {
namespace {

enum class Family { kInteger, kNumber, kBoolean, kBits, kTime, kText, kBytes, kUsers, kOther };

Family family_of(std::string_view type) {
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return type.starts_with(name); });
  };
  // Only the types outside pg_catalog are qualified.
  if (type.find('.') != std::string_view::npos) return Family::kUsers;
  if (type.ends_with("[]")) return Family::kOther;
  if (type == "smallint" || type == "integer" || type == "bigint") return Family::kInteger;
  if (is_any({"numeric", "real", "double precision"})) return Family::kNumber;
  if (type == "boolean") return Family::kBoolean;
  if (is_any({"bit("})) return Family::kBits;
  if (type == "date" || is_any({"timestamp"})) return Family::kTime;
  if (type == "text" || is_any({"character varying"})) return Family::kText;
  return type == "bytea" ? Family::kBytes : Family::kOther;
}

// As MySQL converts a value when its column is retyped.
std::string converted(const std::string& value, const std::string& from, const std::string& to) {
  const Family before = family_of(from);
  const Family after = family_of(to);
  // These are the ways in which `types` and `casts` store a SET and a BINARY(16).
  if (before == Family::kText && to.ends_with("[]")) return "string_to_array(" + value + ", ',')::" + to;
  if (from.ends_with("[]") && after == Family::kText) return "array_to_string(" + value + ", ',')::" + to;
  if (before == Family::kBytes && to == "uuid") return "encode(" + value + ", 'hex')::uuid";
  if (from == "uuid" && after == Family::kBytes) return "uuid_send(" + value + ')';
  if (before == Family::kBytes) return "convert_from(" + value + ", 'UTF8')::" + to;
  if (after == Family::kBytes) return "convert_to(" + value + "::text, 'UTF8')";
  const auto step = [](Family family) {
    return family == Family::kBoolean ? "::integer" : family == Family::kBits ? "::bigint" : "";
  };
  const bool are_numbers = before <= Family::kBits && after <= Family::kBits;
  if (are_numbers) return value + step(before) + step(after) + "::" + to;
  if (before == Family::kTime && after == Family::kTime) return value + "::" + to;
  return value + (before == Family::kBoolean ? "::integer" : "") + "::text::" + to;
}

}  // namespace

std::string recorded_type(values::PgType type) {
  type.oid = pg::call([&] { return getBaseTypeAndTypmod(type.oid, &type.modifier); });
  return values::type_sql(type);
}

bool is_instant(const std::string& type) { return type.starts_with("timestamp") && type.ends_with("with time zone"); }

bool is_recorded_alike(const std::string& a, const std::string& b) {
  const Family family = family_of(a);
  return a == b || (family == family_of(b) && (family == Family::kInteger || family == Family::kText));
}

ReadValue read_value(const std::string& text, const std::string& recorded, const std::string& wanted) {
  if (recorded == wanted) return {text + "::" + wanted, ""};
  // A type of the user's, such as an enum, may be gone by now.
  const bool is_users = family_of(recorded) == Family::kUsers;
  const std::string from = !is_users ? recorded : recorded.ends_with("[]") ? "text[]" : "text";
  const std::string old = text + "::" + from;
  const std::string value = converted(old, from, wanted);
  if (wanted == "text") return {value, ""};
  // Text can spell one value in many ways, so only its length can be lost. Not every type has an equality.
  if (family_of(from) == Family::kText && !wanted.starts_with("character")) return {value, ""};
  const std::string back = converted(value, wanted, from);
  return {value, family_of(from) == Family::kOther ? back + "::text <> " + old + "::text" : back + " <> " + old};
}

}  // namespace cdc::history
