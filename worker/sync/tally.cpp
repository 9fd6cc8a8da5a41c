// An entry is a bytea: the identity's hash, which settles nearly every comparison, then the identity, then the side.
#include "worker/sync/tally.h"

#include <utility>

#include "worker/pg/compat.h"
#include "worker/pg/error.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/tuplesort.h>
#include <utils/typcache.h>
}

namespace cdc::sync {
namespace {

constexpr int kSortKilobytes = 24 << 10;
constexpr std::size_t kHashSize = sizeof(std::size_t);

bool next_sorted(Tuplesortstate* sort, Datum* value) {
  bool is_null = false;
#if PG_VERSION_NUM >= 160000
  return tuplesort_getdatum(sort, true, true, value, &is_null, nullptr);
#else
  return tuplesort_getdatum(sort, true, value, &is_null, nullptr);
#endif
}

}  // namespace

Tally::Tally() {
  const pg::InMemory own(memory_.get());
  sort_ = pg::call([] {
    return tuplesort_begin_datum(BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr, InvalidOid, false,
                                 kSortKilobytes, nullptr, TUPLESORT_NONE);
  });
}

void Tally::add(std::string_view identity, Side side) {
  const std::size_t hash = std::hash<std::string_view>()(identity);
  entry_.assign(VARHDRSZ, '\0').append(reinterpret_cast<const char*>(&hash), kHashSize).append(identity);
  entry_.push_back(static_cast<char>(side));
  SET_VARSIZE(entry_.data(), entry_.size());
  pg::call([&] {
    CHECK_FOR_INTERRUPTS();
    tuplesort_putdatum(sort_, PointerGetDatum(entry_.data()), false);
  });
}

void Tally::finish(const std::function<void(std::string_view, const Counts&)>& visit) {
  pg::call([&] { tuplesort_performsort(sort_); });
  std::string current;
  Counts counts{};
  Datum value = 0;
  while (pg::call([&] { return next_sorted(sort_, &value); })) {
    pg::check_interrupts();
    char* entry = DatumGetPointer(value);
    const std::string_view identity(VARDATA_ANY(entry) + kHashSize, VARSIZE_ANY_EXHDR(entry) - kHashSize - 1);
    const auto side = static_cast<Side>(identity.data()[identity.size()]);
    std::string finished;
    const Counts finished_counts = counts;
    const bool is_next = identity != current;
    if (is_next) {
      finished = std::exchange(current, identity);
      counts = {};
    }
    ++counts.at(side);
    // Before the visit, which may reset the context that the entry is in.
    pfree(entry);
    if (is_next && finished_counts != Counts{}) visit(finished, finished_counts);
  }
  if (counts != Counts{}) visit(current, counts);
  pg::call([&] { tuplesort_end(sort_); });
}

}  // namespace cdc::sync
