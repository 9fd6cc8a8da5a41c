// The scan allocates as it goes, so every call into it runs in the probe's own memory context.
#include "worker/store/index_probe.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/store/digest_index.h"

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

namespace cdc::store {

bool is_unique_on(Relation index, std::size_t leading_columns) {
  return index->rd_index->indisunique && static_cast<std::size_t>(index->rd_index->indnkeyatts) == leading_columns;
}

Relation pick_index(std::span<const Relation> indexes, std::span<const std::int16_t> attributes, Partial partial) {
  Relation best = nullptr;
  for (Relation index : indexes) {
    const Form_pg_index form = index->rd_index;
    if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
        static_cast<std::size_t>(form->indnkeyatts) < attributes.size()) {
      continue;
    }
    std::vector<std::int16_t> leading;
    for (const IndexColumn& column : index_columns(index)) leading.push_back(column.attribute);
    if (!std::is_permutation(attributes.begin(), attributes.end(), leading.begin())) continue;
    if (partial == Partial::kRefuse && pg::call([&] { return RelationGetIndexPredicate(index) != NIL; })) continue;
    if (is_unique_on(index, attributes.size())) return index;
    if (best == nullptr) best = index;
  }
  return best;
}

IndexProbe::IndexProbe(Relation table, Relation index, std::size_t columns, SnapshotData* snapshot,
                       MemoryContext memory)
    : columns_(static_cast<int>(columns)), memory_(memory) {
  assert(index->rd_rel->relam == BTREE_AM_OID && columns_ > 0 && columns_ <= index->rd_index->indnkeyatts);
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
  assert(column < static_cast<std::size_t>(columns_));
  ScanKeyData& key = keys_[column];
  key.sk_argument = value;
  key.sk_flags = is_null ? SK_ISNULL | SK_SEARCHNULL : 0;
}

bool IndexProbe::first(TupleTableSlot* row) {
  const pg::InMemory in(memory_);
  return pg::call([&] {
    index_rescan(scan_, keys_, columns_, nullptr, 0);
    return index_getnext_slot(scan_, ForwardScanDirection, row);
  });
}

bool IndexProbe::next(TupleTableSlot* row) {
  const pg::InMemory in(memory_);
  return pg::call([&] { return index_getnext_slot(scan_, ForwardScanDirection, row); });
}

void IndexProbe::close() {
  pg::call([&] { index_endscan(scan_); });
}

}  // namespace cdc::store
