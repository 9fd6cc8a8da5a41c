// They are known by name. Only a superuser can create a base type, so no user can pass another off as one of them.
#include "worker/values/extension_types.h"

#include <string_view>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/htup_details.h>
#include <access/transam.h>
#include <catalog/pg_type.h>
#include <utils/syscache.h>
}

namespace cdc::values {
namespace {

bool is_base_type_named(Oid type, std::string_view name) {
  return type >= FirstNormalObjectId && pg::call([&] {
           HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
           if (!HeapTupleIsValid(tuple)) return false;
           const auto* form = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
           const bool is_it = form->typtype == TYPTYPE_BASE && name == NameStr(form->typname);
           ReleaseSysCache(tuple);
           return is_it;
         });
}

}  // namespace

Oid find_citext() {
  static Oid known = InvalidOid;
  if (is_citext(known)) return known;
  const auto rows = pg::query(
      "SELECT t.oid FROM pg_catalog.pg_extension e, pg_catalog.pg_type t"
      " WHERE extname OPERATOR(pg_catalog.=) 'citext' AND typname OPERATOR(pg_catalog.=) 'citext'"
      " AND typnamespace OPERATOR(pg_catalog.=) extnamespace");
  known = rows.empty() ? InvalidOid : rows.front().oid(0);
  return known;
}

bool is_citext(Oid type) { return is_base_type_named(type, "citext"); }

bool is_postgis(Oid type) { return is_base_type_named(type, "geometry") || is_base_type_named(type, "geography"); }

}  // namespace cdc::values
