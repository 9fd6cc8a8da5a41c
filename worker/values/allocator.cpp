// Cuts Datums out of larger palloc chunks. None of them may be passed to pfree or repalloc.
#include "worker/values/allocator.h"

#include <algorithm>
#include <string>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <utils/memutils.h>
}

namespace cdc::values {

static_assert(Allocator::kHeader == VARHDRSZ && Allocator::aligned(1) >= MAXIMUM_ALIGNOF);

char* Allocator::block(std::size_t size) {
  if (!AllocSizeIsValid(size)) {
    throw pg::Error(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "a value of " + std::to_string(size) + " bytes is too large",
                    "PostgreSQL holds less than 1 GB in one value.",
                    "Shorten the value in the source, then resync the table.");
  }
  void* memory = palloc_extended(size, MCXT_ALLOC_NO_OOM);
  if (memory == nullptr) {
    throw pg::Error(ERRCODE_OUT_OF_MEMORY, "out of memory", "Failed on " + std::to_string(size) + " bytes for a row.");
  }
  return static_cast<char*>(memory);
}

char* Allocator::take_varlena(std::size_t size) {
  char* result = take(kHeader + size);
  SET_VARSIZE(result, kHeader + size);
  return result;
}

Datum Allocator::varlena(std::string_view bytes) {
  char* result = take_varlena(bytes.size());
  std::copy(bytes.begin(), bytes.end(), result + kHeader);
  return pointer_datum(result);
}

std::string_view varlena_bytes(Datum datum) {
  auto* value = reinterpret_cast<struct varlena*>(DatumGetPointer(datum));
  if (VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)) {
    value = pg::call([&] { return pg_detoast_datum_packed(value); });
  }
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

}  // namespace cdc::values
