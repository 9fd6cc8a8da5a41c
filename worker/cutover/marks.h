// What becomes of deleted rows at the cut-over: marked ones move to <target>_deleted, and the marks go.
#pragma once

#include <map>

#include "worker/cutover/plan.h"

namespace cdc::cutover {

// Lists only what is in the way, or is lost with the marks.
void add_mark_items(Plan& plan, const Table& table);

catalog::RowCheck marks_check(const Table& table);

// For each table with marks, a FROM clause with a WHERE that finds those of its marked rows that are not parked. Call
// it while the preparation still stands.
using MarkedRows = std::map<const Table*, std::string>;
MarkedRows find_marked_rows(const Plan& plan);

// `parking` has each target's parking table.
void remove_marks(const Plan& plan, const MarkedRows& marked, const std::map<Oid, Oid>& parking);

}  // namespace cdc::cutover
