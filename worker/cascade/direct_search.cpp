// The index must compare as the type's own = does, and run no user's code: a built-in operator class, and a collation
// under which only the same bytes are equal.
#include "worker/cascade/direct_search.h"

#include <algorithm>
#include <utility>

#include "worker/pg/error.h"
#include "worker/store/digest_index.h"
#include "worker/store/index_probe.h"
#include "worker/store/relation_info.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/genam.h>
#include <access/sysattr.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <catalog/pg_am_d.h>
#include <catalog/pg_type_d.h>
#include <optimizer/optimizer.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace cdc::cascade {
namespace {

using Numbers = std::vector<std::int16_t>;

// Nothing unless each column is stored as the wanted type is.
std::optional<Numbers> numbers_of(const std::vector<store::TargetColumn>& stored,
                                  const std::vector<SearchLayout::Column>& wanted) {
  Numbers numbers;
  for (const SearchLayout::Column& each : wanted) {
    const store::TargetColumn* column = store::find_exact(stored, each.name);
    if (column == nullptr) return std::nullopt;
    if (column->type != each.type && (each.type.oid != TEXTOID || column->type.oid != VARCHAROID)) return std::nullopt;
    numbers.push_back(column->number);
  }
  return numbers;
}

bool compares_as(Relation index, std::size_t column, Oid type) {
  const Oid collation = index->rd_indcollation[column];
  return index->rd_opfamily[column] < FirstUnpinnedObjectId && index->rd_opcintype[column] == type &&
         (collation == InvalidOid || pg::call([&] { return get_collation_isdeterministic(collation); }));
}

bool serves(Relation index, const SearchLayout& layout, const Numbers& matched, SearchPath& path) {
  if (store::pick_index({&index, 1}, matched, store::Partial::kRefuse) == nullptr) return false;
  const std::vector<store::IndexColumn> columns = store::index_columns(index);
  path.matched.clear();
  for (std::size_t i = 0; i < matched.size(); ++i) {
    const std::size_t place = std::ranges::find(matched, columns[i].attribute) - matched.begin();
    if (columns[i].is_digest || !compares_as(index, i, layout.matched[place].type.oid)) return false;
    path.matched.push_back(place);
  }
  return true;
}

// A shadow key table has only the indexes that the extension gives it, so no other expression is of type text.
bool is_fold_index(Relation index, std::int16_t attribute) {
  const Form_pg_index form = index->rd_index;
  if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid || form->indnatts != 1 || form->indkey.values[0] != 0 ||
      !compares_as(index, 0, TEXTOID)) {
    return false;
  }
  return pg::call([&] {
    Bitmapset* used = nullptr;
    pull_varattnos(reinterpret_cast<Node*>(RelationGetIndexExpressions(index)), 1, &used);
    return bms_is_member(attribute - FirstLowInvalidHeapAttributeNumber, used);
  });
}

}  // namespace

std::shared_ptr<const SearchPath> find_search_path(const SearchLayout& layout) {
  const std::vector<store::TargetColumn> stored = store::columns_of(layout.table);
  const std::optional<Numbers> selected = numbers_of(stored, layout.selected);
  const std::optional<Numbers> matched = numbers_of(stored, layout.matched);
  const store::TargetColumn* mark = store::find_exact(stored, layout.deleted_column);
  const auto is_flag = [](Oid type) {
    return type == BOOLOID || type == INT2OID || type == INT4OID || type == INT8OID;
  };
  if (!selected || !matched || (!layout.deleted_column.empty() && (mark == nullptr || !is_flag(mark->type.oid)))) {
    return nullptr;
  }
  SearchPath path{layout.table, *selected, mark != nullptr ? mark->number : std::int16_t{0}, 0, {}, 0};

  Relation table = pg::call([&] { return table_open(layout.table, NoLock); });
  const bool has_all_rows = table->rd_rel->relkind == RELKIND_RELATION && !table->rd_rel->relhassubclass;
  const List* indexes = has_all_rows ? pg::call([&] { return RelationGetIndexList(table); }) : NIL;
  for (int i = 0; i < list_length(indexes); ++i) {
    Relation index = pg::call([&] { return index_open(list_nth_oid(indexes, i), AccessShareLock); });
    if (path.index == InvalidOid && serves(index, layout, *matched, path)) path.index = RelationGetRelid(index);
    if (layout.by_fold && is_fold_index(index, matched->front())) path.fold_index = RelationGetRelid(index);
    pg::call([&] { index_close(index, NoLock); });
  }
  pg::call([&] { table_close(table, NoLock); });
  if (path.index == InvalidOid || (layout.by_fold && path.fold_index == InvalidOid)) return nullptr;
  return std::make_shared<SearchPath>(std::move(path));
}

DirectSearch::DirectSearch(std::shared_ptr<const SearchPath> path)
    : path_(std::move(path)), memory_(CurrentMemoryContext) {
  pg::call([&] {
    table_ = table_open(path_->table, NoLock);
    CommandCounterIncrement();
    snapshot_ = RegisterSnapshot(GetLatestSnapshot());
    row_ = table_slot_create(table_, nullptr);
  });
}

void DirectSearch::by_values(std::span<const Datum> matched, const Visit& visit) {
  std::vector<std::optional<Datum>> key;
  for (const std::size_t place : path_->matched) key.emplace_back(matched[place]);
  search(path_->index, key, visit);
}

void DirectSearch::by_fold(std::optional<Datum> fold, const Visit& visit) {
  search(path_->fold_index, {&fold, 1}, visit);
}

void DirectSearch::search(Oid index_id, std::span<const std::optional<Datum>> key, const Visit& visit) {
  Relation index = pg::call([&] { return index_open(index_id, AccessShareLock); });
  store::IndexProbe probe(table_, index, key.size(), snapshot_, memory_);
  for (std::size_t i = 0; i < key.size(); ++i) probe.set(i, key[i].value_or(0), !key[i]);

  const std::size_t width = path_->selected.size();
  const int last = std::max(std::ranges::max(path_->selected), path_->deleted);
  std::vector<Datum> values(width);
  const auto nulls = std::make_unique<bool[]>(width);
  for (bool found = probe.first(row_); found; found = probe.next(row_)) {
    pg::check_interrupts();
    pg::call([&] { slot_getsomeattrs(row_, last); });
    const int mark = path_->deleted - 1;
    if (mark >= 0 && !row_->tts_isnull[mark] && row_->tts_values[mark] != 0) continue;
    for (std::size_t i = 0; i < width; ++i) {
      values[i] = row_->tts_values[path_->selected[i] - 1];
      nulls[i] = row_->tts_isnull[path_->selected[i] - 1];
    }
    visit(values, {nulls.get(), width});
  }
  probe.close();
  pg::call([&] { index_close(index, NoLock); });
}

void DirectSearch::close() {
  pg::call([&] {
    ExecDropSingleTupleTableSlot(row_);
    UnregisterSnapshot(snapshot_);
    table_close(table_, NoLock);
  });
}

}  // namespace cdc::cascade
