// The order serves only the caches, so it need not be the index's own: comparing eight bytes is enough, and costs far
// less than a collation.
#include "worker/store/index_entries.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "worker/store/prefetch.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <catalog/index.h>
#include <catalog/pg_am.h>
#include <executor/executor.h>
#include <port/pg_bswap.h>
#include <utils/datum.h>
#include <utils/rel.h>
}

#include "worker/pg/compat.h"

namespace cdc::store {
namespace {

constexpr std::size_t kDeferredBytes = std::size_t{16} << 20;

std::uint64_t order_of(Datum value, const FormData_pg_attribute& attribute) {
  if (attribute.attbyval) return value;
  const char* bytes = DatumGetPointer(value);
  std::size_t size = std::max<int>(attribute.attlen, 0);
  if (attribute.attlen == -1 && !VARATT_IS_EXTERNAL(bytes)) {
    size = VARSIZE_ANY_EXHDR(bytes);
    bytes = VARDATA_ANY(bytes);
  }
  std::uint64_t first = 0;
  std::memcpy(&first, bytes, std::min(size, sizeof first));
  return pg_ntoh64(first);
}

// Tells the B-tree that the entry is only a new version, so that it tries to delete old ones before it splits a page.
bool is_key_unchanged(const IndexInfo& index, TupleTableSlot* row, TupleTableSlot* old) {
  return old != nullptr &&
         std::all_of(index.ii_IndexAttrNumbers, index.ii_IndexAttrNumbers + index.ii_NumIndexKeyAttrs, [&](int number) {
           bool is_null = false;
           bool was_null = false;
           const Datum now = slot_getattr(row, number, &is_null);
           const Datum before = slot_getattr(old, number, &was_null);
           if (is_null || was_null) return is_null == was_null;
           const Form_pg_attribute attribute = TupleDescAttr(row->tts_tupleDescriptor, number - 1);
           return datum_image_eq(now, before, attribute->attbyval, attribute->attlen);
         });
}

}  // namespace

struct IndexEntries::Values {
  const Change* change;
  ItemPointerData tid;
  bool is_unchanged;
  Datum* datums;
  bool* nulls;
};

void IndexEntries::take_over(ResultRelInfo* table, EState* executor, const Change*& current_change) {
  table_ = table;
  current_change_ = &current_change;
  for (int i = 0; i < table->ri_NumIndices; ++i) {
    IndexInfo* info = table->ri_IndexRelationInfo[i];
    if (info->ii_Am != BTREE_AM_OID || !info->ii_ReadyForInserts || info->ii_Unique ||
        info->ii_ExclusionOps != nullptr || info->ii_Predicate != NIL || info->ii_Expressions != NIL) {
      continue;
    }
    indexes_.push_back({table->ri_IndexRelationDescs[i], info, {}});
    info->ii_ReadyForInserts = false;
  }
  if (!indexes_.empty()) {
    memory_ = GenerationContextCreate(executor->es_query_cxt, "mysql_cdc index entries", ALLOCSET_DEFAULT_SIZES);
  }
}

const IndexEntries::Values* IndexEntries::copy_values(const Index& index, TupleTableSlot* row, TupleTableSlot* old) {
  const int count = index.info->ii_NumIndexAttrs;
  const bool is_unchanged = is_key_unchanged(*index.info, row, old);
  MemoryContext previous = MemoryContextSwitchTo(memory_);
  auto* values = static_cast<Values*>(palloc(sizeof(Values) + count * (sizeof(Datum) + sizeof(bool))));
  auto* datums = reinterpret_cast<Datum*>(values + 1);
  *values = {*current_change_, row->tts_tid, is_unchanged, datums, reinterpret_cast<bool*>(datums + count)};
  for (int i = 0; i < count; ++i) {
    const int number = index.info->ii_IndexAttrNumbers[i];
    const Form_pg_attribute attribute = TupleDescAttr(row->tts_tupleDescriptor, number - 1);
    const Datum value = slot_getattr(row, number, &values->nulls[i]);
    datums[i] = values->nulls[i] ? 0 : datumCopy(value, attribute->attbyval, attribute->attlen);
  }
  MemoryContextSwitchTo(previous);
  return values;
}

void IndexEntries::add(TupleTableSlot* row, TupleTableSlot* old) {
  if (indexes_.empty()) return;
  const std::uint32_t rank = *current_change_ != nullptr ? (*current_change_)->group : 0;
  for (Index& index : indexes_) {
    const Values* values = copy_values(index, row, old);
    const Form_pg_attribute first = TupleDescAttr(row->tts_tupleDescriptor, index.info->ii_IndexAttrNumbers[0] - 1);
    index.entries.push_back({values->nulls[0] ? 0 : order_of(values->datums[0], *first), rank,
                             static_cast<std::uint32_t>(index.entries.size()), values});
  }
  if (MemoryContextMemAllocated(memory_, false) > kDeferredBytes) write();
}

void IndexEntries::write() {
  if (indexes_.empty() || indexes_.front().entries.empty()) return;
  const Change* interrupted = *current_change_;
  for (Index& index : indexes_) {
    std::ranges::sort(index.entries, {},
                      [](const Entry& entry) { return std::tuple(entry.order, entry.rank, entry.arrival); });
    for (std::size_t i = 0; i < index.entries.size(); ++i) {
      CHECK_FOR_INTERRUPTS();
      prefetch(index.entries[std::min(i + 2, index.entries.size() - 1)].values, kUsualRowBytes);
      Values values = *index.entries[i].values;
      *current_change_ = values.change;
      index_insert(index.relation, values.datums, values.nulls, &values.tid, table_->ri_RelationDesc, UNIQUE_CHECK_NO,
                   values.is_unchanged, index.info);
    }
    index.entries = std::vector<Entry>();
  }
  *current_change_ = interrupted;
  MemoryContextReset(memory_);
}

}  // namespace cdc::store
