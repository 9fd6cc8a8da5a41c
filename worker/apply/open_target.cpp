// The delete modes, and the step from a row's new state to the store's operations.
#include "worker/apply/open_target.h"

#include <cassert>

#include "worker/pg/error.h"
#include "worker/store/access.h"
#include "worker/store/identity.h"
#include "worker/values/json_patch.h"

#include "worker/pg/postgres.h"

namespace cdc::apply {

RowState::RowState(const store::Stored* stored) {
  if (stored == nullptr) return;
  exists = true;
  marked = stored->marked;
  row = stored->row;
}

void RowState::set(const values::Row& values) {
  row = values;
  exists = changed = true;
  marked = false;
}

bool merge_partial_update(const store::TargetInfo& target, values::Row& row, const values::Row& newer) {
  row = store::copy_entries(target, row);
  bool fits = true;
  for (std::size_t entry = 0; entry < target.columns.size(); ++entry) {
    if (newer.cells[entry] == values::Cell::kJsonPatch) {
      const std::optional<Datum> patched = row.cells[entry] == values::Cell::kValue
                                               ? values::apply_json_patch(row.values[entry], newer.values[entry])
                                               : std::nullopt;
      fits &= patched.has_value();
      row.values[entry] = patched.value_or(row.values[entry]);
    } else if (newer.cells[entry] != values::Cell::kAbsent) {
      row.values[entry] = newer.values[entry];
      row.cells[entry] = newer.cells[entry];
    }
  }
  return fits;
}

OpenTarget::OpenTarget(Destination& destination, const store::Change*& current_change)
    : destination_(destination),
      current_change_(current_change),
      in_scratch_(scratch_.get()),
      role_(destination.target.owner) {
  store::require_read_and_write(target(), destination.writer);
  store_ = store::open_store(target(), current_change);
  if (destination.history) history_.emplace(*destination.history, destination.writer);
}

void OpenTarget::close() {
  assert(CurrentMemoryContext == scratch_.get());
  current_change_ = nullptr;
  if (history_) history_->close();
  store_->close();
}

void OpenTarget::begin_change(const store::Change* change) {
  current_change_ = change;
  scratch_.reset();
  pg::check_interrupts();
}

void OpenTarget::apply_delete(RowState& state, const values::ChangeSource& change_source) const {
  if (!state.is_live()) return;
  switch (destination_.on_delete) {
    case catalog::OnDelete::kHard:
      state.exists = false;
      state.changed = state.removed = true;
      break;
    case catalog::OnDelete::kSoft:
      state.changed = state.marked = true;
      state.deleted_at = change_source.committed_at;
      break;
    case catalog::OnDelete::kIgnore:
      break;
  }
}

OpenTarget::Written OpenTarget::write(const store::Stored* stored, const RowState& state, IfEqual if_equal) {
  assert(stored == nullptr || stored == store_->current());
  assert(pg::current_role() == target().owner);
  if (!state.changed) return Written::kNothing;
  // Check the DELETE privilege even if folding has made the delete unnecessary: whether a change is refused must not
  // depend on what else is in its batch.
  if (state.removed && !may_delete_) {
    store::require_delete(target(), destination_.writer);
    may_delete_ = true;
  }
  const store::Mark mark = state.marked ? store::Mark(state.deleted_at) : std::nullopt;
  // A delete and an insert of one key normally fold into an update. Not if the target has unmapped columns, which must
  // return to their defaults.
  if (stored != nullptr && (!state.exists || (state.removed && target().has_other_columns))) {
    if (!store_->remove()) return Written::kConcurrentUpdate;
    if (state.exists) store_->insert(state.row, mark);
    return Written::kRow;
  }
  if (!state.exists) return Written::kNothing;
  if (stored == nullptr) {
    store_->insert(state.row, mark);
    return Written::kRow;
  }
  if (if_equal == IfEqual::kSkip && !stored->marked && !state.marked && !stored->is_duplicated &&
      store::same_row(target(), stored->row, state.row)) {
    return Written::kNothing;
  }
  return store_->update(state.row, mark) ? Written::kRow : Written::kConcurrentUpdate;
}

void OpenTarget::record(const history::Record& record) {
  if (history_) history_->record(record, current_change_);
}

std::int64_t OpenTarget::remove_all(const values::Row& shard, const values::ChangeSource& change_source) {
  std::int64_t count = 0;
  // Scan again if a trigger or another transaction changed a row during the scan: its new version may be live.
  for (bool again = true; again;) {
    again = false;
    store_->scan(shard, [&](const store::Stored& found) {
      begin_change(current_change_);
      for (const store::Stored* stored = &found; stored != nullptr && !stored->marked; stored = store_->current()) {
        RowState state(stored);
        apply_delete(state, change_source);
        if (write(stored, state, IfEqual::kWrite) == Written::kConcurrentUpdate) continue;
        record({history::HistoryOp::kDelete, state.row, &change_source});
        ++count;
        return;
      }
      again = true;
    });
    store_->next_command();
  }
  return count;
}

}  // namespace cdc::apply
