// PostgreSQL's tuplesort, over bytea.
#include "worker/pg/sorter.h"

#include <algorithm>
#include <exception>

#include "worker/pg/error.h"

#include "worker/pg/compat.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <catalog/pg_type.h>
}

namespace cdc::pg {

// A large work_mem, set for other work, must not undo the bound on a worker's memory.
constexpr int kMostKilobytes = 16 << 10;

Sorter::Sorter()
    : state_(call([] {
        return tuplesort_begin_datum(BYTEAOID, ByteaLessOperator, InvalidOid, false, std::min(work_mem, kMostKilobytes),
                                     nullptr, TUPLESORT_NONE);
      })) {}

// An error may have left the sort halfway; the rollback then frees its memory and files.
Sorter::~Sorter() {
  if (std::uncaught_exceptions() == 0) tuplesort_end(state_);
}

void Sorter::add(std::string_view bytes) {
  call([&] {
    auto* value = static_cast<bytea*>(palloc(VARHDRSZ + bytes.size()));
    SET_VARSIZE(value, VARHDRSZ + bytes.size());
    bytes.copy(VARDATA(value), bytes.size());
    tuplesort_putdatum(state_, PointerGetDatum(value), false);
    pfree(value);
  });
}

void Sorter::drain(const std::function<void(std::string_view bytes)>& visit) {
  call([&] { tuplesort_performsort(state_); });
  Datum value = 0;
  while (call([&] { return compat::copy_next_sorted(state_, &value); })) {
    check_interrupts();
    auto* bytes = reinterpret_cast<bytea*>(DatumGetPointer(value));
    visit({VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)});
    pfree(bytes);
  }
}

}  // namespace cdc::pg
