// What differs in the executor between PostgreSQL 15 and 18. Include it last; these functions raise as PostgreSQL's do.
#pragma once

#include "worker/pg/compat.h"

extern "C" {
#include <access/genam.h>
#include <access/nbtree.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <executor/executor.h>
#include <parser/parse_relation.h>
#include <utils/rel.h>
}

namespace cdc::pg::compat {

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Locks the B-tree's leaf for this key into `leaf`. The result starts at its parent, and is null if it is the root.
inline BTStack descend_to_write([[maybe_unused]] Relation table, Relation index, BTScanInsert key, Buffer* leaf) {
#if PG_VERSION_NUM >= 170000
  return _bt_search(index, table, key, leaf, BT_WRITE);
#elif PG_VERSION_NUM >= 160000
  return _bt_search(index, table, key, leaf, BT_WRITE, nullptr);
#else
  return _bt_search(index, key, leaf, BT_WRITE, nullptr);
#endif
}

// A range table of just this relation, which is already locked.
inline void set_range_table(EState* executor, Relation relation, Bitmapset* updated_columns) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_RELATION;
  entry->relid = RelationGetRelid(relation);
  entry->relkind = relation->rd_rel->relkind;
  entry->rellockmode = RowExclusiveLock;
#if PG_VERSION_NUM >= 160000
  List* permissions = NIL;
  addRTEPermissionInfo(&permissions, entry)->updatedCols = updated_columns;
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(executor, lappend(NIL, entry), permissions, bms_make_singleton(1));
#else
  ExecInitRangeTable(executor, lappend(NIL, entry), permissions);
#endif
#else
  entry->updatedCols = updated_columns;
  ExecInitRangeTable(executor, lappend(NIL, entry));
#endif
}

inline void init_recheck(EPQState* state, EState* executor) {
#if PG_VERSION_NUM >= 160000
  EvalPlanQualInit(state, executor, nullptr, NIL, -1, NIL);
#else
  EvalPlanQualInit(state, executor, nullptr, NIL, -1);
#endif
}

inline void index_new_row(ResultRelInfo* table, TupleTableSlot* row, EState* executor) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(table, row, executor, false, false, nullptr, NIL, false);
#else
  ExecInsertIndexTuples(table, row, executor, false, false, nullptr, NIL);
#endif
}

// Updates the row at `tid`, and its indexes. kConflict, after waiting, if another command has changed it. kHeapOnly if
// the new version needs no entries in B-trees.
enum class Updated { kConflict, kHeapOnly, kIndexed };
inline Updated update_row(ResultRelInfo* table, ItemPointerData tid, TupleTableSlot* row, EState* executor) {
  TM_FailureData failure;
  LockTupleMode lock = LockTupleExclusive;
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes = TU_None;
#else
  bool indexes = false;
#endif
  if (table_tuple_update(table->ri_RelationDesc, &tid, row, GetCurrentCommandId(true), executor->es_snapshot,
                         InvalidSnapshot, true, &failure, &lock, &indexes) != TM_Ok) {
    return Updated::kConflict;
  }
  if (table->ri_NumIndices == 0) return Updated::kHeapOnly;
#if PG_VERSION_NUM >= 160000
  if (indexes != TU_None)
    ExecInsertIndexTuples(table, row, executor, true, false, nullptr, NIL, indexes == TU_Summarizing);
  return indexes == TU_All ? Updated::kIndexed : Updated::kHeapOnly;
#else
  if (indexes) ExecInsertIndexTuples(table, row, executor, true, false, nullptr, NIL);
  return indexes ? Updated::kIndexed : Updated::kHeapOnly;
#endif
}

}  // namespace cdc::pg::compat
