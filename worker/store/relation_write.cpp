// The part of RelationWriter that writes. A row is not locked before it is written, since table_tuple_update and
// table_tuple_delete report a concurrent update themselves. The exception is a table with triggers, which must not fire
// for a version that turns out to be outdated.
#include <algorithm>
#include <cassert>

#include "worker/pg/transaction.h"
#include "worker/store/relation_writer.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/htup_details.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <executor/executor.h>
#include <executor/nodeModifyTable.h>
#include <storage/lmgr.h>
#include <utils/datum.h>
#include <utils/rel.h>
}

#include "worker/pg/compat_executor.h"

namespace cdc::store {
namespace {

constexpr std::size_t kRowsPerInsert = 256;
constexpr std::size_t kBytesPerInsert = std::size_t{64} * 1024;
// Few entries share no pages, however they are sorted.
constexpr std::size_t kRowsBeforeDeferring = 64;

// A slot that owns its tuple is written without a further copy.
std::size_t form_tuple(TupleTableSlot* from, TupleTableSlot* into) {
  MemoryContext previous = MemoryContextSwitchTo(into->tts_mcxt);
  HeapTuple tuple = heap_form_tuple(from->tts_tupleDescriptor, from->tts_values, from->tts_isnull);
  MemoryContextSwitchTo(previous);
  ExecStoreHeapTuple(tuple, into, true);
  return tuple->t_len;
}

}  // namespace

void load_slot(TupleTableSlot* slot, std::span<const int> attributes, const RowValues& tuple) {
  assert(attributes.size() == static_cast<std::size_t>(slot->tts_tupleDescriptor->natts));
  ExecClearTuple(slot);
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    slot->tts_isnull[i] = attributes[i] < 0 || tuple.nulls[attributes[i]];
    slot->tts_values[i] = slot->tts_isnull[i] ? 0 : tuple.values[attributes[i]];
  }
  ExecStoreVirtualTuple(slot);
}

RelationWriter::RelationWriter(const StoreContext& context, Relation relation)
    : context_(context),
      relation_(relation),
      owner_(relation->rd_rel->relowner),
      attributes_(map_attributes(context.root, relation)),
      has_triggers_(fires_row_triggers(relation) || context.target.has_transition_tables) {
  assert(relation->rd_rel->relkind == RELKIND_RELATION);
  assert(CheckRelationLockedByMe(relation, RowExclusiveLock, true));
  assert(context.snapshot->snapshot_type == SNAPSHOT_MVCC);
  const pg::InMemory in(context_.memory);
  as_owner([&] { open_executor(); });
}

bool RelationWriter::runs_as_owner() const { return GetUserId() == owner_ && InSecurityRestrictedOperation(); }

void RelationWriter::open_executor() {
  assert(runs_as_owner() && CurrentMemoryContext == context_.memory);
  const TargetInfo& target = context_.target;
  // Leave the key out of updatedCols. The executor then passes the indexUnchanged hint for indexes on the key, which
  // enables bottom-up index deletion.
  Bitmapset* updated = nullptr;
  for (std::size_t i = 0; i < attributes_.size(); ++i) {
    const auto is_this = [&](const TargetColumn& column) { return column.number == attributes_[i] + 1; };
    const auto is_key = [&](std::size_t entry) { return is_this(target.columns[entry]); };
    const bool is_written =
        std::ranges::any_of(target.columns, is_this) || is_this(target.deleted) || is_this(target.deleted_at);
    if (attributes_[i] >= 0 && is_written && std::ranges::none_of(target.key, is_key)) {
      updated = bms_add_member(updated, static_cast<int>(i) + 1 - FirstLowInvalidHeapAttributeNumber);
    }
  }
  executor_ = CreateExecutorState();
  executor_->es_snapshot = context_.snapshot;
  pg::compat::set_range_table(executor_, relation_, updated);
  result_ = open_result(relation_, 1);
  ExecOpenIndices(result_, false);
  current_ = table_slot_create(relation_, &executor_->es_tupleTable);
  next_ = ExecInitExtraTupleSlot(executor_, RelationGetDescr(relation_), &TTSOpsVirtual);
  formed_ = ExecInitExtraTupleSlot(executor_, RelationGetDescr(relation_), &TTSOpsHeapTuple);
  if (has_triggers_) open_triggers();
}

ResultRelInfo* RelationWriter::open_result(Relation relation, unsigned range_table_index) {
  ResultRelInfo* result = makeNode(ResultRelInfo);
  InitResultRelInfo(result, relation, range_table_index, nullptr, 0);
  // PostgreSQL would do this at a trigger's first call, in the memory of that row. But a function keeps state there for
  // later calls, as one with SECURITY DEFINER or SET does.
  for (int i = 0; has_triggers_ && result->ri_TrigDesc != nullptr && i < result->ri_TrigDesc->numtriggers; ++i) {
    fmgr_info_cxt(result->ri_TrigDesc->triggers[i].tgfoid, &result->ri_TrigFunctions[i], executor_->es_query_cxt);
  }
  executor_->es_opened_result_relations = lappend(executor_->es_opened_result_relations, result);
  return result;
}

void RelationWriter::complete_and_check() {
  assert(runs_as_owner() && !TTS_EMPTY(next_));
  const TupleConstr* constraints = RelationGetDescr(relation_)->constr;
  if (constraints != nullptr) {
    if (constraints->has_generated_stored) ExecComputeStoredGenerated(result_, executor_, next_, CMD_INSERT);
    ExecConstraints(result_, next_, executor_);
  }
  if (relation_->rd_rel->relispartition) ExecPartitionCheck(result_, next_, executor_, true);
  ResetPerTupleExprContext(executor_);
}

// A full row image repeats the large values that did not change. Reuse the stored TOAST pointer for those: comparing is
// cheaper than storing them again.
void RelationWriter::keep_toasted_values() {
  const TupleDesc descriptor = RelationGetDescr(relation_);
  slot_getallattrs(current_);
  for (int i = 0; i < descriptor->natts; ++i) {
    if (current_->tts_isnull[i] || next_->tts_isnull[i] || TupleDescAttr(descriptor, i)->attlen != -1) continue;
    const Datum stored = current_->tts_values[i];
    const bool is_toasted =
        VARATT_IS_EXTERNAL(DatumGetPointer(stored)) || VARATT_IS_COMPRESSED(DatumGetPointer(stored));
    if (is_toasted && stored != next_->tts_values[i] && datum_image_eq(stored, next_->tts_values[i], false, -1)) {
      next_->tts_values[i] = stored;
    }
  }
}

// The executor has just indexed the row, but for the indexes that entries_ has taken over.
void RelationWriter::note_indexed(TupleTableSlot* row, TupleTableSlot* old) {
  entries_.add(row, old);
  if (++rows_indexed_ == kRowsBeforeDeferring && !context_.target.has_triggers) {
    entries_.take_over(result_, executor_, context_.current_change);
  }
}

RelationWriter::Outcome RelationWriter::lock_current() {
  assert(ItemPointerIsValid(&current_->tts_tid));
  ItemPointerData tid = current_->tts_tid;
  TM_FailureData failure;
  const TM_Result result =
      table_tuple_lock(relation_, &tid, context_.snapshot, current_, GetCurrentCommandId(true), LockTupleNoKeyExclusive,
                       LockWaitBlock, TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);
  if (result != TM_Ok) return Outcome::kGone;
  return failure.traversed ? Outcome::kChanged : Outcome::kDone;
}

void RelationWriter::insert(const RowValues& tuple) {
  if (has_triggers_) {
    pg::call([&] { load_slot(next_, attributes_, tuple); });
    return fire(CMD_INSERT);
  }
  if (waiting_.size() == insert_slots_.size()) {
    const pg::InMemory in(context_.memory);
    insert_slots_.push_back(pg::call([&] {
      // Use a copy of the descriptor, which is not reference-counted: the resource owner is slow with many pins.
      const TupleDesc descriptor = insert_slots_.empty() ? CreateTupleDescCopy(RelationGetDescr(relation_))
                                                         : insert_slots_[0]->tts_tupleDescriptor;
      return MakeSingleTupleTableSlot(descriptor, &TTSOpsHeapTuple);
    }));
  }
  const std::size_t size = as_owner([&] {
    load_slot(next_, attributes_, tuple);
    complete_and_check();
    report_write(context_.target.relation, attributes_, nullptr, next_);
    return form_tuple(next_, insert_slots_[waiting_.size()]);
  });
  waiting_bytes_ += size;
  waiting_.push_back(context_.current_change);
  last_written_.reset();
  // A row that fits a page only if TOAST can shrink it ends the multi-insert, so that a "row is too big" error can be
  // attributed to it.
  ends_with_large_row_ = size > MaxHeapTupleSize;
  if (waiting_.size() == kRowsPerInsert || waiting_bytes_ >= kBytesPerInsert || ends_with_large_row_ ||
      context_.target.has_triggers) {
    write_inserts();
  }
}

void RelationWriter::write_inserts() {
  if (waiting_.empty()) return;
  assert(!has_triggers_ && waiting_.size() <= insert_slots_.size());
  const Change* interrupted = context_.current_change;
  context_.current_change = ends_with_large_row_ ? waiting_.back() : nullptr;
  as_owner([&] {
    table_multi_insert(relation_, insert_slots_.data(), static_cast<int>(waiting_.size()), GetCurrentCommandId(true), 0,
                       nullptr);
    if (!last_written_) last_written_ = tid_of(insert_slots_[waiting_.size() - 1]);
    for (std::size_t i = 0; i < waiting_.size(); ++i) {
      context_.current_change = waiting_[i];
      if (result_->ri_NumIndices > 0) pg::compat::index_new_row(result_, insert_slots_[i], executor_);
      note_indexed(insert_slots_[i], nullptr);
      ExecClearTuple(insert_slots_[i]);
      ResetPerTupleExprContext(executor_);
    }
  });
  context_.current_change = interrupted;
  waiting_.clear();
  waiting_bytes_ = 0;
}

RelationWriter::Outcome RelationWriter::update(const RowValues& tuple) {
  assert(!TTS_EMPTY(current_) && ItemPointerIsValid(&current_->tts_tid));
  const Outcome outcome = as_owner([&] {
    if (!may_update_) CheckCmdReplicaIdentity(relation_, CMD_UPDATE);
    may_update_ = true;
    if (has_triggers_) {
      if (const Outcome locked = lock_current(); locked != Outcome::kDone) return locked;
    }
    load_slot(next_, attributes_, tuple);
    keep_toasted_values();
    if (has_triggers_) return Outcome::kDone;
    complete_and_check();
    form_tuple(next_, formed_);
    const auto updated = pg::compat::update_row(result_, current_->tts_tid, formed_, executor_);
    if (updated == pg::compat::Updated::kConflict) {
      return lock_current() == Outcome::kGone ? Outcome::kGone : Outcome::kChanged;
    }
    if (updated == pg::compat::Updated::kIndexed) note_indexed(formed_, current_);
    last_written_ = tid_of(formed_);
    report_write(context_.target.relation, attributes_, current_, next_);
    ResetPerTupleExprContext(executor_);
    return Outcome::kDone;
  });
  if (has_triggers_ && outcome == Outcome::kDone) fire(CMD_UPDATE);
  return outcome;
}

RelationWriter::Outcome RelationWriter::remove() {
  assert(!TTS_EMPTY(current_) && ItemPointerIsValid(&current_->tts_tid));
  const Outcome outcome = as_owner([&] {
    if (!may_delete_) CheckCmdReplicaIdentity(relation_, CMD_DELETE);
    may_delete_ = true;
    if (has_triggers_) return lock_current();
    ItemPointerData tid = current_->tts_tid;
    TM_FailureData failure;
    if (table_tuple_delete(relation_, &tid, GetCurrentCommandId(true), context_.snapshot, InvalidSnapshot, true,
                           &failure, false) == TM_Ok) {
      report_write(context_.target.relation, attributes_, current_, nullptr);
      return Outcome::kDone;
    }
    return lock_current() == Outcome::kGone ? Outcome::kGone : Outcome::kChanged;
  });
  if (has_triggers_ && outcome == Outcome::kDone) fire(CMD_DELETE);
  return outcome;
}

RelationWriter::Tid RelationWriter::last_written() {
  if (!last_written_) write_inserts();
  return last_written_.value_or(0);
}

void RelationWriter::write_pending() {
  write_inserts();
  as_owner([&] { entries_.write(); });
}

void RelationWriter::next_command() {
  write_pending();
  if (walk_) walk_->stop();
}

void RelationWriter::close() {
  write_pending();
  if (by_key_) by_key_->probe.close();
  if (walk_) walk_->close();
  if (by_hash_) by_hash_->close();
  for (auto& [entries, finder] : by_unique_) {
    if (finder) finder->probe.close();
  }
  pg::call([&] {
    if (recheck_ != nullptr) EvalPlanQualEnd(recheck_);
    ExecResetTupleTable(executor_->es_tupleTable, false);
    ExecCloseResultRelations(executor_);
    FreeExecutorState(executor_);
  });
}

}  // namespace cdc::store
