// The order only makes neighbours of entries that share a leaf, so it need not be the index's own: comparing eight
// bytes is enough, and costs far less than a collation.
#include "worker/store/index_entries.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include "worker/store/prefetch.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/nbtree.h>
#include <catalog/index.h>
#include <executor/executor.h>
#include <port/pg_bswap.h>
#include <utils/datum.h>
#include <utils/rel.h>
}

#include "worker/pg/compat.h"

namespace cdc::store {
namespace {

constexpr std::size_t kDeferredBytes = std::size_t{16} << 20;
constexpr std::size_t kUsualEntryBytes = 128;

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

bool is_plain_btree(Relation index, const IndexInfo& info) {
  // Another table access method may bring its own routines under the same name.
  return index->rd_indam->aminsert == btinsert && info.ii_ReadyForInserts && info.ii_ExclusionOps == nullptr &&
         info.ii_Predicate == NIL && info.ii_Expressions == NIL &&
         (!info.ii_Unique || (index->rd_index->indimmediate && index->rd_index->indisvalid));
}

}  // namespace

void IndexEntries::take_over(ResultRelInfo* table, EState* executor, const Change*& current_change) {
  table_ = table;
  executor_ = executor;
  current_change_ = &current_change;
  for (int i = 0; i < table->ri_NumIndices; ++i) {
    Relation index = table->ri_IndexRelationDescs[i];
    IndexInfo* info = table->ri_IndexRelationInfo[i];
    if (!is_plain_btree(index, *info)) continue;
    indexes_.push_back({index, info, {table->ri_RelationDesc, index, executor->es_query_cxt}, {}});
    info->ii_ReadyForInserts = false;
  }
  if (!indexes_.empty()) {
    memory_ = GenerationContextCreate(executor->es_query_cxt, "mysql_cdc index entries", ALLOCSET_DEFAULT_SIZES);
  }
}

void IndexEntries::add(TupleTableSlot* row, TupleTableSlot* old) {
  if (indexes_.empty()) return;
  const Change* change = *current_change_;
  std::array<Datum, INDEX_MAX_KEYS> values;
  std::array<bool, INDEX_MAX_KEYS> nulls;
  for (Index& index : indexes_) {
    FormIndexDatum(index.info, row, executor_, values.data(), nulls.data());
    const TupleDesc descriptor = RelationGetDescr(index.relation);
    IndexTuple tuple = index_form_tuple_context(descriptor, values.data(), nulls.data(),
                                                index.info->ii_Unique ? GetPerTupleMemoryContext(executor_) : memory_);
    tuple->t_tid = row->tts_tid;
    const bool is_unchanged = is_key_unchanged(*index.info, row, old);
    if (index.info->ii_Unique) {
      insert(index, tuple, is_unchanged);
    } else {
      const Form_pg_attribute first = TupleDescAttr(row->tts_tupleDescriptor, index.info->ii_IndexAttrNumbers[0] - 1);
      index.deferred.push_back({nulls[0] ? 0 : order_of(values[0], *first), change != nullptr ? change->group : 0,
                                static_cast<std::uint32_t>(index.deferred.size()), is_unchanged, tuple, change});
    }
  }
  if (MemoryContextMemAllocated(memory_, false) > kDeferredBytes) write();
}

void IndexEntries::insert(Index& index, IndexTuple tuple, bool is_unchanged) {
  using Key = LeafCursor::Key;
  using Outcome = LeafCursor::Outcome;
  const bool is_unique = index.info->ii_Unique;
  const Key key = !is_unique ? Key::kNotUnique : is_unchanged ? Key::kKeptUnique : Key::kNewUnique;
  const Outcome outcome = index.cursor.insert(tuple, key);
  if (outcome == Outcome::kInserted) return;
  // A second search for old versions to delete would find only those that this transaction has just replaced.
  _bt_doinsert(index.relation, tuple, is_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO,
               is_unchanged && outcome != Outcome::kLeafStillFull, table_->ri_RelationDesc);
}

void IndexEntries::write() {
  if (indexes_.empty()) return;
  const Change* interrupted = *current_change_;
  for (Index& index : indexes_) {
    std::vector<Entry>& entries = index.deferred;
    std::ranges::sort(entries, {}, [](const Entry& entry) {
      return std::tuple(entry.order, entry.rank, static_cast<std::uint32_t>(entry.arrival));
    });
    for (std::size_t i = 0; i < entries.size(); ++i) {
      CHECK_FOR_INTERRUPTS();
      prefetch(entries[std::min(i + 2, entries.size() - 1)].tuple, kUsualEntryBytes);
      *current_change_ = entries[i].change;
      insert(index, entries[i].tuple, entries[i].is_unchanged != 0);
    }
    entries = std::vector<Entry>();
  }
  *current_change_ = interrupted;
  MemoryContextReset(memory_);
}

}  // namespace cdc::store
