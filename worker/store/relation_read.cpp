// The part of RelationWriter that finds rows: by key, by another unique index, by TID, by row hash, or by a scan.
#include <algorithm>
#include <cassert>
#include <cstring>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/store/keyless.h"
#include "worker/store/relation_writer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/tableam.h>
#include <catalog/index.h>
#include <executor/executor.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace cdc::store {
namespace {

bool compares_bytes(Relation index) {
  return pg::call([&] {
    return std::all_of(index->rd_indcollation, index->rd_indcollation + index->rd_index->indnkeyatts,
                       [](Oid collation) { return collation == 0 || get_collation_isdeterministic(collation); });
  });
}

}  // namespace

std::vector<int> map_attributes(Relation root, Relation member) {
  const TupleDesc descriptor = RelationGetDescr(member);
  const TupleDesc of_root = RelationGetDescr(root);
  std::vector<int> attributes(descriptor->natts, -1);
  for (int i = 0; i < descriptor->natts; ++i) {
    const Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
    if (attribute->attisdropped) continue;
    const char* name = NameStr(attribute->attname);
    const bool in_place = i < of_root->natts && std::strcmp(name, NameStr(TupleDescAttr(of_root, i)->attname)) == 0;
    attributes[i] = in_place ? i : pg::call([&] { return get_attnum(RelationGetRelid(root), name); }) - 1;
  }
  return attributes;
}

std::int16_t RelationWriter::attribute_of(std::size_t entry) const {
  const auto found = std::ranges::find(attributes_, context_.target.columns[entry].number - 1);
  assert(found != attributes_.end());
  return static_cast<std::int16_t>(found - attributes_.begin() + 1);
}

std::span<const Relation> RelationWriter::indexes() const {
  return {result_->ri_IndexRelationDescs, static_cast<std::size_t>(result_->ri_NumIndices)};
}

void RelationWriter::Finder::set_key(const values::Row& row) {
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Datum value = row.values[entries[i]];
    const bool is_null = row.cells[entries[i]] != values::Cell::kValue;
    probe.set(i, columns[i].is_digest && !is_null ? digest_of(value) : value, is_null);
  }
}

std::optional<RelationWriter::Finder> RelationWriter::make_finder(std::span<const std::size_t> entries, Partial partial,
                                                                  SnapshotData* snapshot) {
  std::vector<std::int16_t> numbers;
  for (const std::size_t entry : entries) numbers.push_back(attribute_of(entry));
  Relation index = pick_index(indexes(), numbers, partial);
  if (index == nullptr) return std::nullopt;
  if (partial == Partial::kAccept && !(is_unique_on(index, entries.size()) && compares_bytes(index))) {
    return std::nullopt;
  }
  Finder finder{
      index, IndexProbe(relation_, index, entries.size(), snapshot, context_.memory), {}, index_columns(index)};
  for (std::size_t i = 0; i < entries.size(); ++i) {
    finder.entries.push_back(entries[std::ranges::find(numbers, finder.columns[i].attribute) - numbers.begin()]);
    finder.has_digest |= finder.columns[i].is_digest;
  }
  return finder;
}

bool RelationWriter::find(const values::Row& row) {
  if (!by_key_) by_key_ = make_finder(context_.target.key, Partial::kRefuse, context_.snapshot);
  if (!by_key_) {
    throw pg::Error(ERRCODE_T_R_SERIALIZATION_FAILURE,
                    "the index on the key of target table " + context_.target.name + " has just been dropped");
  }
  // No IndexWalk with triggers: they may insert any key at any time, and the walk would miss it.
  const auto has_value = [&](std::size_t entry) { return row.cells[entry] == values::Cell::kValue; };
  if (!context_.target.has_triggers && !by_key_->has_digest && std::ranges::all_of(by_key_->entries, has_value)) {
    if (!walk_) walk_.emplace(relation_, by_key_->index, by_key_->entries.size(), context_.snapshot, context_.memory);
    key_.clear();
    for (const std::size_t entry : by_key_->entries) key_.push_back(row.values[entry]);
    if (const std::optional<bool> found = walk_->find(key_, current_)) return *found;
  }
  by_key_->set_key(row);
  return by_key_->probe.first(current_);
}

bool RelationWriter::find_unique(std::span<const std::size_t> entries, const values::Row& row) {
  std::optional<Finder>& finder = by_unique_[entries.data()];
  if (!finder) finder = make_finder(entries, Partial::kAccept, context_.snapshot);
  if (!finder) return false;
  finder->set_key(row);
  return finder->probe.first(current_);
}

bool RelationWriter::fetch(Tid tid) {
  assert(tid != 0);
  ItemPointerData pointer;
  ItemPointerSet(&pointer, static_cast<BlockNumber>(tid >> 16), static_cast<OffsetNumber>(tid));
  return pg::call([&] { return table_tuple_fetch_row_version(relation_, &pointer, context_.snapshot, current_); });
}

bool RelationWriter::scan(const values::Row& shard, SnapshotData* snapshot, const std::function<bool()>& visit) {
  std::vector<std::size_t> constants;
  while (constants.size() < context_.target.constants) constants.push_back(constants.size());
  bool more = true;
  if (auto finder = constants.empty() ? std::nullopt : make_finder(constants, Partial::kRefuse, snapshot)) {
    finder->set_key(shard);
    for (bool found = finder->probe.first(current_); found && (more = visit());) found = finder->probe.next(current_);
    finder->probe.close();
    return more;
  }
  TableScanDesc all = nullptr;
  const auto next = [&] {
    const pg::InMemory in(context_.memory);
    return pg::call([&] {
      if (all == nullptr) all = table_beginscan(relation_, snapshot, 0, nullptr);
      return table_scan_getnextslot(all, ForwardScanDirection, current_);
    });
  };
  while (more && next()) more = visit();
  pg::call([&] { table_endscan(all); });
  return more;
}

bool RelationWriter::can_scan_equal() {
  if (!hash_index_) {
    std::vector<std::int16_t> numbers;
    for (std::size_t entry = 0; entry < context_.target.columns.size(); ++entry) numbers.push_back(attribute_of(entry));
    const auto all = indexes();
    const auto found = std::ranges::find_if(all, [&](Relation index) { return is_keyless_index(index, numbers); });
    hash_index_ = static_cast<int>(found - all.begin());
    if (found != all.end()) by_hash_.emplace(relation_, *found, 1, context_.snapshot, context_.memory);
  }
  return by_hash_.has_value();
}

void RelationWriter::scan_equal(const RowValues& tuple, const std::function<bool()>& visit) {
  assert(by_hash_.has_value());
  Datum hash = 0;
  bool is_null = false;
  as_owner([&] {
    load_slot(next_, attributes_, tuple);
    GetPerTupleExprContext(executor_)->ecxt_scantuple = next_;
    FormIndexDatum(result_->ri_IndexRelationInfo[*hash_index_], next_, executor_, &hash, &is_null);
    ResetPerTupleExprContext(executor_);
  });
  by_hash_->set(0, hash, is_null);
  for (bool found = by_hash_->first(current_); found && visit();) found = by_hash_->next(current_);
}

void RelationWriter::read(const RowValues& out) const {
  assert(!TTS_EMPTY(current_));
  pg::call([&] { slot_getallattrs(current_); });
  for (std::size_t i = 0; i < attributes_.size(); ++i) {
    if (attributes_[i] < 0) continue;
    out.values[attributes_[i]] = current_->tts_values[i];
    out.nulls[attributes_[i]] = current_->tts_isnull[i];
  }
}

RelationWriter::Tid RelationWriter::tid_of(const TupleTableSlot* slot) {
  return Tid{ItemPointerGetBlockNumberNoCheck(&slot->tts_tid)} << 16 |
         ItemPointerGetOffsetNumberNoCheck(&slot->tts_tid);
}

}  // namespace cdc::store
