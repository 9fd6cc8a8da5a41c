// Collects what the worker's transaction changes in one input of a plan: the live rows before and after each write, in
// the columns that the plan reads. A write that changes none of those leaves nothing.
#pragma once

#include <string>
#include <vector>

#include "worker/pg/spool.h"
#include "worker/queries/changes.h"
#include "worker/queries/plan.h"
#include "worker/store/write_observer.h"

namespace cdc::queries {

class Capture final : public store::WriteObserver {
 public:
  Capture(const Plan& plan, const Stage& input);

  void written(std::span<const int> attributes, TupleTableSlot* before, TupleTableSlot* after) override;

  bool is_empty() const { return spool_.empty() && !is_lost_; }
  void lose() { is_lost_ = true; }  // what it holds may not be what happened
  // Raises if it is lost. `changes` must have the stage's columns.
  void move_to(Changes& changes);

 private:
  bool encode_live(TupleTableSlot* slot, int mark, std::string& bytes);

  Oid relation_;
  RowFormat format_;
  std::vector<int> columns_;  // their indexes among the table's attributes
  int mark_ = -1;
  std::vector<int> in_slot_;  // the slot's attribute for each column
  std::string before_, after_;
  pg::Spool spool_;  // each record is a row, then '+' or '-'
  bool is_lost_ = false;
};

Fields fields_of(const Plan& plan, const Columns& columns);

}  // namespace cdc::queries
