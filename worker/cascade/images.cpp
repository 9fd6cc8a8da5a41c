// The image of a pass-by-value type is the Datum itself. Otherwise it is the bytes that the Datum points to, detoasted
// and without the varlena header.
#include "worker/cascade/images.h"

#include <cstring>

#include "worker/pg/compat.h"
#include "worker/pg/error.h"

extern "C" {
#include <utils/builtins.h>
#include <utils/datum.h>
#include <utils/typcache.h>
}

namespace cdc::cascade {
namespace {

const TypeCacheEntry& storage_of(Oid type) {
  return *pg::call([&] { return lookup_type_cache(type, 0); });
}

}  // namespace

std::string image_of(Oid type, Datum value) {
  const TypeCacheEntry& storage = storage_of(type);
  if (storage.typbyval) return {reinterpret_cast<const char*>(&value), sizeof value};
  if (storage.typlen > 0) return {DatumGetPointer(value), static_cast<std::size_t>(storage.typlen)};
  const varlena* whole = pg::call([&] { return PG_DETOAST_DATUM_PACKED(value); });
  return {VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole)};
}

Datum datum_of(Oid type, std::string_view image) {
  const TypeCacheEntry& storage = storage_of(type);
  Datum value = 0;
  if (storage.typbyval) {
    std::memcpy(&value, image.data(), sizeof value);
    return value;
  }
  return pg::call([&] {
    if (storage.typlen > 0) return PointerGetDatum(std::memcpy(palloc(image.size()), image.data(), image.size()));
    return PointerGetDatum(cstring_to_text_with_len(image.data(), static_cast<int>(image.size())));
  });
}

Datum copy_of(Oid type, Datum value) {
  const TypeCacheEntry& storage = storage_of(type);
  return pg::call([&] {
    if (storage.typlen == -1) return PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
    return datumCopy(value, storage.typbyval, storage.typlen);
  });
}

}  // namespace cdc::cascade
