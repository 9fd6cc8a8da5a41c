// A B-tree scan copies the matching entries of a leaf page when it gets there, and so misses entries that are added
// later. That is harmless as long as the snapshot could not see their rows either, which is why stop() must be called
// when it advances.
#include "worker/store/index_walk.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <access/nbtree.h>
#include <access/relscan.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

#include "worker/pg/compat_executor.h"

namespace cdc::store {
namespace {

// One descent from the root costs about as much as stepping over this many entries.
constexpr int kStepsOfADescent = 16;
// Starting a walk reads a whole leaf page, which costs about as much as this many descents.
constexpr int kDescentsOfAStart = 8;
constexpr int kShortestPause = 4;
constexpr int kLongestPause = 512;

}  // namespace

IndexWalk::IndexWalk(Relation table, Relation index, std::size_t columns, SnapshotData* snapshot, MemoryContext memory)
    : table_(table),
      index_(index),
      snapshot_(snapshot),
      memory_(memory),
      is_possible_(std::all_of(index->rd_indoption, index->rd_indoption + columns, [](int16 o) { return o == 0; })),
      previous_(columns),
      pause_(kShortestPause) {}

std::optional<bool> IndexWalk::find(std::span<const Datum> key, TupleTableSlot* row) {
  assert(key.size() == previous_.size());
  if (!is_possible_ || (at_ == At::kNowhere && ++declined_ <= pause_)) return std::nullopt;
  const pg::InMemory in(memory_);
  const std::optional<bool> found = pg::call([&]() -> std::optional<bool> {
    if (at_ == At::kNowhere) {
      start(key);
    } else if (!ascends_to(key)) {
      return std::nullopt;
    }
    return step_to(key, row);
  });
  if (!found) {
    stop();
    return std::nullopt;
  }
  ++answered_;
  std::ranges::copy(key, previous_.begin());
  return found;
}

void IndexWalk::stop() {
  if (at_ == At::kNowhere) return;
  pause_ = answered_ > kDescentsOfAStart ? kShortestPause : std::min(8 * pause_, kLongestPause);
  at_ = At::kNowhere;
  answered_ = declined_ = 0;
}

void IndexWalk::start(std::span<const Datum> key) {
  assert(at_ == At::kNowhere && CurrentMemoryContext == memory_);
  if (scan_ == nullptr) {
    bounds_ = static_cast<ScanKey>(palloc(key.size() * sizeof(ScanKeyData)));
    scan_ = pg::compat::begin_index_scan(table_, index_, snapshot_, 1);
    scan_->xs_want_itup = true;
  }
  for (std::size_t i = 0; i < key.size(); ++i) {
    const auto column = static_cast<AttrNumber>(i + 1);
    ScanKeyEntryInitializeWithInfo(&bounds_[i], SK_ROW_MEMBER | (i + 1 == key.size() ? SK_ROW_END : 0), column,
                                   BTGreaterEqualStrategyNumber, InvalidOid, index_->rd_indcollation[i],
                                   index_getprocinfo(index_, column, BTORDER_PROC), key[i]);
  }
  ScanKeyData from{};
  if (key.size() == 1) {
    const Oid type = index_->rd_opcintype[0];
    const Oid at_least = get_opfamily_member(index_->rd_opfamily[0], type, type, BTGreaterEqualStrategyNumber);
    ScanKeyEntryInitialize(&from, 0, 1, BTGreaterEqualStrategyNumber, InvalidOid, index_->rd_indcollation[0],
                           get_opcode(at_least), key[0]);
  } else {
    from.sk_flags = SK_ROW_HEADER;
    from.sk_attno = 1;
    from.sk_strategy = BTGreaterEqualStrategyNumber;
    from.sk_argument = PointerGetDatum(bounds_);
  }
  index_rescan(scan_, &from, 1, nullptr, 0);
  at_ = At::kUsedEntry;
}

std::optional<bool> IndexWalk::step_to(std::span<const Datum> key, TupleTableSlot* row) {
  for (int steps = 0; steps < kStepsOfADescent; ++steps) {
    if (at_ == At::kUsedEntry) at_ = index_getnext_tid(scan_, ForwardScanDirection) == nullptr ? At::kEnd : At::kEntry;
    const int order = at_ == At::kEnd ? 1 : compare_entry(key);
    if (order > 0) return false;
    at_ = At::kUsedEntry;
    if (order == 0 && index_fetch_heap(scan_, row)) return true;
  }
  return std::nullopt;
}

int IndexWalk::compare(std::size_t column, Datum a, Datum b) const {
  return DatumGetInt32(FunctionCall2Coll(&bounds_[column].sk_func, bounds_[column].sk_collation, a, b));
}

int IndexWalk::compare_entry(std::span<const Datum> key) const {
  assert(at_ == At::kEntry);
  int order = 0;
  for (std::size_t i = 0; order == 0 && i < key.size(); ++i) {
    bool is_null = false;
    const Datum value = index_getattr(scan_->xs_itup, static_cast<int>(i) + 1, scan_->xs_itupdesc, &is_null);
    order = is_null ? 1 : compare(i, value, key[i]);
  }
  return order;
}

bool IndexWalk::ascends_to(std::span<const Datum> key) const {
  int order = 0;
  for (std::size_t i = 0; order == 0 && i < key.size(); ++i) order = compare(i, key[i], previous_[i]);
  return order > 0;
}

void IndexWalk::close() {
  if (scan_ != nullptr) pg::call([&] { index_endscan(scan_); });
}

}  // namespace cdc::store
