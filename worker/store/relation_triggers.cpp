// The part of RelationWriter that writes a row under triggers. Each row is a command of its own, so that its triggers
// see all rows before it, and it sees what they wrote. A table's triggers run as that table's owner.
#include <cassert>

#include "worker/pg/transaction.h"
#include "worker/store/relation_writer.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/tableam.h>
#include <access/tupconvert.h>
#include <access/xact.h>
#include <commands/trigger.h>
#include <executor/executor.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

#include "worker/pg/compat_executor.h"

namespace cdc::store {
namespace {

// Runs `body` as if the table had no AFTER ROW triggers. After an error the executor state is not used again.
template <typename F>
void without_after_row_triggers(ResultRelInfo* table, F body) {
  TriggerDesc* all = table->ri_TrigDesc;
  if (all == nullptr) return body();
  TriggerDesc others = *all;
  others.trig_insert_after_row = others.trig_update_after_row = others.trig_delete_after_row = false;
  table->ri_TrigDesc = &others;
  body();
  table->ri_TrigDesc = all;
}

}  // namespace

void RelationWriter::open_triggers() {
  recheck_ = static_cast<EPQState*>(palloc0(sizeof(EPQState)));
  pg::compat::init_recheck(recheck_, executor_);
  // SET CONSTRAINTS ALL IMMEDIATE: a deferred trigger would run at the commit, with the worker's rights.
  ConstraintsSetStmt* all_immediate = makeNode(ConstraintsSetStmt);
  AfterTriggerSetState(all_immediate);

  // PostgreSQL 15 prepares the generated columns once for each ResultRelInfo, and for an update only those that the
  // update can change. An insert through the same one would leave the others NULL.
  for_inserts_ = open_result(relation_, 1);
  ExecOpenIndices(for_inserts_, false);

  if (!context_.target.has_transition_tables) return;
  for_statements_ = result_;
  if (relation_ == context_.root) return;
  for_statements_ = open_result(context_.root, 0);
  // Transition tables have the target's row type, and a partition may number its columns otherwise.
  result_->ri_ChildToRootMap = convert_tuples_by_name(RelationGetDescr(relation_), RelationGetDescr(context_.root));
  result_->ri_ChildToRootMapValid = true;
}

void RelationWriter::fire(int command) {
  assert(has_triggers_ && waiting_.empty());
  if (for_statements_ == nullptr) {
    as_owner([&] { write_under_triggers(command); });
  } else {
    fire_as_statement(command);
  }
  pg::call([&] {
    ResetPerTupleExprContext(executor_);
    CommandCounterIncrement();
    context_.snapshot->curcid = GetCurrentCommandId(false);
  });
}

void RelationWriter::write_under_triggers(int command) {
  assert(runs_as_owner());
  assert(command == CMD_INSERT || command == CMD_UPDATE || command == CMD_DELETE);
  assert(command == CMD_DELETE || !TTS_EMPTY(next_));
  assert(command == CMD_INSERT || !TTS_EMPTY(current_));
  executor_->es_output_cid = GetCurrentCommandId(true);
  ItemPointerSetInvalid(&next_->tts_tid);
  ItemPointerData old_tid = current_->tts_tid;
  AfterTriggerBeginQuery();
  if (command == CMD_INSERT) {
    ExecSimpleRelationInsert(for_inserts_, executor_, next_);
  } else if (command == CMD_UPDATE) {
    ExecSimpleRelationUpdate(result_, executor_, recheck_, current_, next_);
  } else {
    ExecSimpleRelationDelete(result_, executor_, recheck_, current_);
  }
  last_written_ = ItemPointerIsValid(&next_->tts_tid) ? tid_of(next_) : 0;
  // A BEFORE ROW trigger may have changed the new row, or cancelled the write.
  if (is_observed(context_.target.relation) &&
      (command == CMD_DELETE ? !table_tuple_fetch_row_version(relation_, &old_tid, SnapshotSelf,
                                                              ExecGetTriggerOldSlot(executor_, result_))
                             : ItemPointerIsValid(&next_->tts_tid))) {
    report_write(context_.target.relation, attributes_, command == CMD_INSERT ? nullptr : current_,
                 command == CMD_DELETE ? nullptr : next_);
  }
  AfterTriggerEndQuery(executor_);
}

// The ExecSimpleRelation functions do not fill transition tables, so the triggers that may read one are queued here,
// after the write. Those are all AFTER triggers of the target itself; a partition's row triggers cannot have transition
// tables.
void RelationWriter::fire_as_statement(int command) {
  const ReportedStatements reported(context_.target.relation);
  const bool is_partition = for_statements_ != result_;
  ItemPointerData old_tid = current_->tts_tid;
  with_role(context_, context_.target.owner, [&] {
    AfterTriggerBeginQuery();
    if (command == CMD_INSERT) ExecBSInsertTriggers(executor_, for_statements_);
    if (command == CMD_UPDATE) ExecBSUpdateTriggers(executor_, for_statements_);
    if (command == CMD_DELETE) ExecBSDeleteTriggers(executor_, for_statements_);
    AfterTriggerEndQuery(executor_);
  });

  // A BEFORE ROW trigger may have cancelled the write.
  const bool is_written = as_owner([&] {
    const auto write = [&] { write_under_triggers(command); };
    is_partition ? write() : without_after_row_triggers(command == CMD_INSERT ? for_inserts_ : result_, write);
    if (command != CMD_DELETE) return ItemPointerIsValid(&next_->tts_tid);
    return !table_tuple_fetch_row_version(relation_, &old_tid, SnapshotSelf, ExecGetTriggerOldSlot(executor_, result_));
  });

  with_role(context_, context_.target.owner, [&] {
    AfterTriggerBeginQuery();
    TransitionCaptureState* tables = MakeTransitionCaptureState(
        for_statements_->ri_TrigDesc, RelationGetRelid(context_.root), static_cast<CmdType>(command));
    const auto queue_row = [&] {
      if (command == CMD_INSERT) {
        ExecARInsertTriggers(executor_, result_, next_, NIL, tables);
      } else if (command == CMD_UPDATE) {
        ExecARUpdateTriggers(executor_, result_, nullptr, nullptr, &old_tid, nullptr, next_, NIL, tables, false);
      } else {
        ExecARDeleteTriggers(executor_, result_, &old_tid, nullptr, tables, false);
      }
    };
    if (is_written) is_partition ? without_after_row_triggers(result_, queue_row) : queue_row();
    if (command == CMD_INSERT) ExecASInsertTriggers(executor_, for_statements_, tables);
    if (command == CMD_UPDATE) ExecASUpdateTriggers(executor_, for_statements_, tables);
    if (command == CMD_DELETE) ExecASDeleteTriggers(executor_, for_statements_, tables);
    AfterTriggerEndQuery(executor_);
  });
}

}  // namespace cdc::store
