// The scan allocates as it goes, so every call into it runs in the probe's own memory context.
#include "worker/apply/index_probe.h"

#include <algorithm>
#include <array>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <access/nbtree.h>
#include <access/relscan.h>
#include <catalog/pg_am.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

#include "worker/pg/compat_executor.h"

namespace cdc::apply {

bool is_unique_on(Relation index, std::size_t leading_columns) {
  return index->rd_index->indisunique && static_cast<std::size_t>(index->rd_index->indnkeyatts) == leading_columns;
}

Relation pick_index(std::span<const Relation> indexes, std::span<const std::int16_t> attributes, Partial partial) {
  Relation best = nullptr;
  for (Relation index : indexes) {
    const Form_pg_index form = index->rd_index;
    if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
        static_cast<std::size_t>(form->indnkeyatts) < attributes.size() ||
        !std::is_permutation(attributes.begin(), attributes.end(), form->indkey.values)) {
      continue;
    }
    if (partial == Partial::kRefuse && pg::call([&] { return RelationGetIndexPredicate(index) != NIL; })) continue;
    if (is_unique_on(index, attributes.size())) return index;
    if (best == nullptr) best = index;
  }
  return best;
}

IndexProbe::IndexProbe(Relation table, Relation index, std::size_t columns, SnapshotData* snapshot,
                       MemoryContext memory)
    : table_(table), index_(index), columns_(static_cast<int>(columns)), snapshot_(snapshot), memory_(memory) {
  const pg::InMemory in(memory_);
  pg::call([&] {
    keys_ = static_cast<ScanKey>(palloc(columns * sizeof(ScanKeyData)));
    for (int i = 0; i < columns_; ++i) {
      const Oid type = index->rd_opcintype[i];
      const Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);
      ScanKeyEntryInitialize(&keys_[i], 0, static_cast<AttrNumber>(i + 1), BTEqualStrategyNumber, InvalidOid,
                             index->rd_indcollation[i], get_opcode(equals), 0);
    }
    scan_ = pg::compat::begin_index_scan(table, index, snapshot, columns_);
  });
}

void IndexProbe::set(std::size_t column, Datum value, bool is_null) {
  ScanKeyData& key = keys_[column];
  key.sk_argument = value;
  key.sk_flags = is_null ? SK_ISNULL | SK_SEARCHNULL : 0;
}

bool IndexProbe::first(TupleTableSlot* row) {
  const pg::InMemory in(memory_);
  return pg::call([&] {
    if (knows_last_ && is_past_last_entry()) return false;
    index_rescan(scan_, keys_, columns_, nullptr, 0);
    return index_getnext_slot(scan_, ForwardScanDirection, row);
  });
}

bool IndexProbe::next(TupleTableSlot* row) {
  const pg::InMemory in(memory_);
  return pg::call([&] { return index_getnext_slot(scan_, ForwardScanDirection, row); });
}

// The entry may be a dead row's, which only makes the bound less tight, and spares a walk over many of them.
void IndexProbe::note_last_entry(std::size_t fixed) {
  const bool all_ascend = std::all_of(index_->rd_indoption, index_->rd_indoption + columns_,
                                      [](std::int16_t option) { return option == 0; });
  if (knows_last_ || !all_ascend) return;
  std::array<Datum, INDEX_MAX_KEYS> values{};
  std::array<bool, INDEX_MAX_KEYS> nulls{};
  const pg::InMemory in(memory_);
  const bool any = pg::call([&] {
    IndexScanDesc scan = pg::compat::begin_index_scan(table_, index_, snapshot_, static_cast<int>(fixed));
    scan->xs_want_itup = true;
    index_rescan(scan, keys_, static_cast<int>(fixed), nullptr, 0);
    const bool found = index_getnext_tid(scan, BackwardScanDirection) != nullptr;
    if (found) index_deform_tuple(CopyIndexTuple(scan->xs_itup), scan->xs_itupdesc, values.data(), nulls.data());
    index_endscan(scan);
    return found;
  });
  last_.assign(values.begin(), values.begin() + (any ? columns_ : 0));
  knows_last_ = std::count(nulls.begin(), nulls.begin() + columns_, true) == 0;
}

bool IndexProbe::is_past_last_entry() const {
  if (last_.empty()) return true;
  for (int i = 0; i < columns_; ++i) {
    if (keys_[i].sk_flags != 0) return false;
    FmgrInfo* compare = index_getprocinfo(index_, static_cast<AttrNumber>(i + 1), BTORDER_PROC);
    const int order = DatumGetInt32(FunctionCall2Coll(compare, keys_[i].sk_collation, keys_[i].sk_argument, last_[i]));
    if (order != 0) return order > 0;
  }
  return false;
}

void IndexProbe::close() {
  pg::call([&] { index_endscan(scan_); });
}

}  // namespace cdc::apply
