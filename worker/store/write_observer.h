// Tells those who ask about each row version that a direct write adds to a table or removes from it. Direct writes run
// no statement, so no statement trigger can do that. While nobody asks, a write costs one test.
#pragma once

#include <span>

#include "worker/pg/types.h"

struct TupleTableSlot;

namespace cdc::store {

// Observes one target, with its partitions, for as long as it lives.
class WriteObserver {
 public:
  explicit WriteObserver(Oid target);
  virtual ~WriteObserver();
  WriteObserver(const WriteObserver&) = delete;
  WriteObserver& operator=(const WriteObserver&) = delete;

  // `before` is null for an insert, and `after` for a delete. For each attribute of the slots, `attributes` has its
  // index among the target's attributes, or -1: a partition may number them otherwise.
  virtual void written(std::span<const int> attributes, TupleTableSlot* before, TupleTableSlot* after) = 0;

 private:
  Oid target_;
};

bool is_observed(Oid target);

// While it lives, the statements on the table are the extension's own, and observers are told of each row that matters.
class ReportedStatements {
 public:
  explicit ReportedStatements(Oid target);
  ~ReportedStatements();
  ReportedStatements(const ReportedStatements&) = delete;
  ReportedStatements& operator=(const ReportedStatements&) = delete;
  static Oid target();  // 0 if none lives

 private:
  Oid previous_;
};

// It raises as PostgreSQL's functions do, so call it within pg::call.
void report_write(Oid target, std::span<const int> attributes, TupleTableSlot* before, TupleTableSlot* after);

}  // namespace cdc::store
