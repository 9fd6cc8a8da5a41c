// What goes into a statement and what comes out: parameters, records and quoted names.
#include <cassert>
#include <cstring>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
}

namespace cdc::pg {
namespace {

// Also refuses a zero byte, at which PostgreSQL would cut the text short.
void require_valid(const std::string& text) {
  call([&] { pg_verifymbstr(text.data(), static_cast<int>(text.size()), false); });
}

std::string array_literal(const std::vector<std::string>& texts) {
  std::string literal = "{";
  for (const std::string& text : texts) {
    literal += literal.size() > 1 ? ",\"" : "\"";
    for (const char c : text) {
      if (c == '"' || c == '\\') literal += '\\';
      literal += c;
    }
    literal += '"';
  }
  return literal + "}";
}

}  // namespace

Param::Param(std::nullopt_t /*null*/) : is_null(true) {}
Param::Param(bool value) : text(value ? "true" : "false") {}
Param::Param(int value) : text(std::to_string(value)) {}
Param::Param(unsigned value) : text(std::to_string(value)) {}
Param::Param(std::int64_t value) : text(std::to_string(value)) {}
Param::Param(std::uint64_t value) : text(std::to_string(value)) {}
Param::Param(const char* text) : text(text) {}
Param::Param(std::string_view text) : text(text) {}
Param::Param(const std::string& text) : text(text) {}  // NOLINT(modernize-pass-by-value)
Param::Param(const std::vector<std::string>& texts) : text(array_literal(texts)) {}
Param::Param(Bytea value) : type(BYTEAOID), text(value.bytes) {}
Param::Param(Oid type, Datum value, bool is_null) : type(type), datum(value), is_null(is_null) {}

Datum Param::as(Oid wanted) const {
  assert(!is_null);
  if (type == BYTEAOID && datum == 0) {
    auto* bytes = static_cast<bytea*>(call([&] { return palloc(VARHDRSZ + text.size()); }));
    SET_VARSIZE(bytes, VARHDRSZ + text.size());
    std::memcpy(VARDATA(bytes), text.data(), text.size());
    return PointerGetDatum(bytes);
  }
  if (type != InvalidOid) return datum;
  require_valid(text);
  return call([&] {
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    getTypeInputInfo(wanted, &input, &parameter);
    return OidInputFunctionCall(input, const_cast<char*>(text.c_str()), parameter, -1);
  });
}

std::int64_t Record::integer(std::size_t i) const { return is_null(i) ? 0 : std::stoll(text(i)); }

Oid Record::oid(std::size_t i) const { return static_cast<Oid>(integer(i)); }

bool Record::boolean(std::size_t i) const { return optional(i) == "t"; }

std::vector<std::string> Record::texts(std::size_t i) const {
  if (is_null(i)) return {};
  const Datum array = Param(text(i)).as(TEXTARRAYOID);
  Datum* elements = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  call([&] {
    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
  });
  std::vector<std::string> result(count);
  for (int at = 0; at < count; ++at) {
    if (nulls[at]) continue;
    const char* element = DatumGetPointer(elements[at]);
    result[at].assign(VARDATA_ANY(element), VARSIZE_ANY_EXHDR(element));
  }
  pfree(DatumGetPointer(array));
  pfree(elements);
  pfree(nulls);
  return result;
}

std::string quote_name(std::string_view identifier) {
  const std::string name(identifier);
  require_valid(name);
  return call([&] { return quote_identifier(name.c_str()); });
}

std::string quote_text(std::string_view text) {
  const std::string value(text);
  require_valid(value);
  return call([&] { return quote_literal_cstr(value.c_str()); });
}

std::string relation_name(Oid relation) {
  return call([&] {
    const char* name = get_rel_name(relation);
    if (name == nullptr) {
      ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", relation));
    }
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name);
  });
}

}  // namespace cdc::pg
