// This runs for each row that the worker writes to an input, so it only copies bytes.
#include "worker/queries/capture.h"

#include <algorithm>

#include "worker/pg/error.h"
#include "worker/pg/spi.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <executor/tuptable.h>
#include <utils/lsyscache.h>
}

namespace cdc::queries {
namespace {

int index_of_column(Oid relation, const std::string& name) {
  return pg::call([&] { return get_attnum(relation, name.c_str()); }) - 1;
}

// From 1; past the end if the slot lacks it.
int attribute_in_slot(std::span<const int> attributes, int index) {
  if (index >= 0 && index < std::ssize(attributes) && attributes[index] == index) return index + 1;
  return static_cast<int>(std::ranges::find(attributes, index) - attributes.begin()) + 1;
}

}  // namespace

Fields fields_of(const Plan& plan, const Columns& columns) {
  Fields fields;
  for (const Column& column : columns) fields.push_back(plan.value(column));
  return fields;
}

Capture::Capture(const Plan& plan, const Stage& input)
    : WriteObserver(input.input->relation),
      relation_(input.input->relation),
      format_(fields_of(plan, input.columns)),
      in_slot_(input.columns.size()) {
  for (const Column& column : input.columns) {
    columns_.push_back(index_of_column(relation_, std::ranges::find(input.computed, column, &Computed::column)->sql));
  }
  if (!input.input->mark.empty()) mark_ = index_of_column(relation_, input.input->mark);
}

bool Capture::encode_live(TupleTableSlot* slot, int mark, std::string& bytes) {
  if (slot == nullptr) return false;
  if (mark != 0) {
    bool is_null = false;
    // False and 0 are the same Datum.
    if (pg::call([&] { return slot_getattr(slot, mark, &is_null); }) != 0 && !is_null) return false;
  }
  format_.encode(slot, in_slot_, bytes);
  return true;
}

void Capture::written(std::span<const int> attributes, TupleTableSlot* before, TupleTableSlot* after) {
  for (std::size_t i = 0; i < columns_.size(); ++i) in_slot_[i] = attribute_in_slot(attributes, columns_[i]);
  const int mark = mark_ < 0 ? 0 : attribute_in_slot(attributes, mark_);
  // The table has been altered, or the write may be rolled back alone. Whoever writes a result sees to the latter.
  is_lost_ = is_lost_ || !format_.fits(before != nullptr ? before : after, in_slot_) || mark > std::ssize(attributes) ||
             (GetCurrentTransactionNestLevel() > 1 && store::ReportedStatements::target() != relation_);
  if (is_lost_) return;
  const bool has_gone = encode_live(before, mark, before_);
  const bool has_come = encode_live(after, mark, after_);
  if (has_gone && has_come && before_ == after_) return;
  if (has_gone) spool_.append(before_ += '-');
  if (has_come) spool_.append(after_ += '+');
}

void Capture::move_to(Changes& changes) {
  if (is_lost_) raise_out_of_step(pg::relation_name(relation_) + " was written while it was being altered");
  spool_.for_each([&](std::string_view record) {
    pg::check_interrupts();
    changes.add(record.substr(0, record.size() - 1), record.back() == '+' ? 1 : -1);
  });
  spool_.truncate(0);
}

}  // namespace cdc::queries
