// Applies a batch to a target with a key. A run of changes to one key is folded into the stored row in memory, and only
// the outcome is written. Normally the batch is sorted, and a run is all the changes to that key. If
// Destination::needs_order(), the batch stays in binlog order and a run is just adjacent changes; with triggers it is a
// single change. History alone does not prevent the sort if its records can be written first. README.md has an example.
#include <algorithm>
#include <cassert>

#include "worker/apply/key_claims.h"
#include "worker/apply/key_sort.h"
#include "worker/apply/open_target.h"
#include "worker/store/identity.h"
#include "worker/store/prefetch.h"

namespace cdc::apply {
namespace {

// Each JSON patch allocates a new document, so a run is cut short once it has used this much memory.
constexpr std::size_t kRunBytes = std::size_t{16} << 20;

using Run = std::span<const store::Change* const>;
using Kind = store::Change::Kind;
using RecordedAs = store::Change::RecordedAs;

// After the sort, changes and their rows are visited in random memory order, so fetch them into the cache ahead.
void prefetch_next(Run next) {
  constexpr std::size_t kAhead = 4;
  if (next.size() <= 2 * kAhead) return;
  for (std::size_t i = kAhead - 1; i <= kAhead; ++i) {
    store::prefetch(next[kAhead + i], sizeof(store::Change));
    store::prefetch(next[i]->row.values, store::kUsualRowBytes);
  }
}

// Whether the change's history records are its own images, whatever the target holds.
bool tells_its_records(const store::TargetInfo& target, const store::Change& change) {
  if (change.is_repair || change.kind == Kind::kPartialUpdate) return false;
  if (change.recorded_as == RecordedAs::kInsert) return true;
  const values::Row* old = change.recorded_as == RecordedAs::kUpdate   ? change.before
                           : change.recorded_as == RecordedAs::kDelete ? &change.row
                                                                       : nullptr;
  return old != nullptr && change.change_source->cause == values::Cause::kChange && store::is_whole(target, *old);
}

// Whether only history needs the binlog's order, and can be written apart from the rows.
bool can_record_apart(const Destination& destination, std::span<const store::Change> changes) {
  const store::TargetInfo& target = destination.target;
  return destination.history && !destination.history->table.has_triggers && !destination.rows_need_order() &&
         !destination.lossy_key &&
         std::ranges::all_of(changes, [&](const store::Change& change) { return tells_its_records(target, change); });
}

class KeyedBatch {
 public:
  KeyedBatch(OpenTarget& open, std::size_t size)
      : open_(open),
        target_(open.target()),
        store_(open.store()),
        has_history_(open.destination().history != nullptr),
        command_of_group_(size) {}

  // Writes the records of all changes, and leaves apply() none to write.
  void record_apart(std::span<const store::Change> changes) {
    const RowState unknown(nullptr);
    for (const store::Change& change : changes) {
      open_.begin_change(&change);
      if (change.kind == Kind::kDelete) {
        queue_old_row(history::HistoryOp::kDelete, unknown, &change.row, change);
      } else {
        queue_write_history(unknown, change, change.row);
      }
      for (const history::Record& record : records_) open_.record(record);
      records_.clear();
    }
    has_history_ = false;
  }

  void apply(Run changes) {
    if (open_.destination().lossy_key) claims_.emplace(open_.destination(), changes);
    while (!changes.empty()) {
      open_.begin_change(nullptr);
      Run window = changes.first(store_.expect(changes));
      changes = changes.subspan(window.size());
      while (!window.empty()) {
        prefetch_next(window);
        std::size_t length = 1;
        while (!target_.has_triggers && length < window.size() && window[length]->group == window[0]->group) ++length;
        window = window.subspan(apply_run(window.first(length)));
      }
    }
    open_.begin_change(nullptr);
    if (claims_) claims_->save();
  }

  BatchResult take_result() { return std::move(result_); }

 private:
  // Returns how many of the changes it has applied.
  std::size_t apply_run(Run run) {
    assert(!run.empty() && run.front()->group == run.back()->group);
    assert(std::ranges::is_sorted(run));  // by address, which is the order of the binlog
    assert(run.back()->group < command_of_group_.size());
    const store::Change& last = *run.back();
    open_.begin_change(&last);
    // If this key was already written under the current command ID, increment the command counter so that the lookup
    // sees that version. Do it only then: each pair of command IDs on a row takes a combo CID, kept until commit.
    if (command_of_group_[last.group] == command_) next_command();
    if (target_.has_further_unique && last.kind == Kind::kWrite) remove_stale_unique_conflicts(last);
    command_of_group_[last.group] = command_;

    const std::size_t incomplete = result_.incomplete.size();
    for (const store::Stored* stored = store_.find(last);; stored = newest_version(last)) {
      RowState state(stored);
      records_.clear();
      result_.incomplete.resize(incomplete);
      if (claims_) claims_->begin(stored, run);
      const std::size_t folded = fold(state, run);
      const bool triggers_expect_it = target_.has_triggers && !last.is_repair;
      const auto written =
          open_.write(stored, state, triggers_expect_it ? OpenTarget::IfEqual::kWrite : OpenTarget::IfEqual::kSkip);
      if (written == OpenTarget::Written::kConcurrentUpdate) continue;
      if (claims_) claims_->end(state);
      for (const history::Record& record : records_) open_.record(record);
      result_.repairs += repairs_;
      return folded;
    }
  }

  void next_command() {
    store_.next_command();
    ++command_;
  }

  const store::Stored* newest_version(const store::Change& change) const {
    const store::Stored* stored = store_.current();
    return stored != nullptr && store::same_key(target_, stored->row, change.row) ? stored : nullptr;
  }

  std::size_t fold(RowState& state, Run run) {
    repairs_ = 0;
    std::size_t folded = 0;
    for (const store::Change* change : run) {
      ++folded;
      if (claims_ && !is_admitted(state, *change)) continue;
      if (change->kind == Kind::kDelete) {
        fold_delete(state, *change);
      } else if (change->kind == Kind::kWrite) {
        fold_write(state, *change, change->row);
      } else {
        fold_partial_update(state, *change);
        if (open_.memory_in_use() > kRunBytes) break;
      }
    }
    return folded;
  }

  bool is_admitted(const RowState& state, const store::Change& change) {
    using Verdict = KeyClaims::Verdict;
    const Verdict verdict = claims_->admit(state, change);
    result_.needs_resync |= verdict == Verdict::kUnknown || verdict == Verdict::kApplyAndResync;
    return verdict == Verdict::kApply || verdict == Verdict::kApplyAndResync;
  }

  void fold_delete(RowState& state, const store::Change& change) {
    const bool is_kept = open_.destination().on_delete == catalog::OnDelete::kIgnore;
    if (state.is_live() && !(change.is_repair && is_kept)) {
      // With on_delete = 'ignore', a row that stops matching the query's WHERE stays in the target. Write no -D record
      // for it, or each later update would add another.
      if (change.recorded_as != RecordedAs::kDifference || !is_kept) {
        queue_old_row(history::HistoryOp::kDelete, state,
                      change.recorded_as == RecordedAs::kDelete ? &change.row : nullptr, change);
      }
      repairs_ += change.is_repair ? 1 : 0;
    } else if (change.recorded_as == RecordedAs::kDelete &&
               (change.change_source->cause == values::Cause::kChange || target_.by_sql)) {
      // The row is missing because the copy has not reached it yet, or because a remote server committed the delete
      // before we crashed. History must still record the delete.
      queue_old_row(history::HistoryOp::kDelete, state, &change.row, change);
    }
    open_.apply_delete(state, *change.change_source);
  }

  void fold_write(RowState& state, const store::Change& change, const values::Row& row) {
    const bool only_if_differs = change.is_repair || (has_history_ && change.recorded_as == RecordedAs::kDifference);
    if (!only_if_differs || !state.is_live() || !store::same_row(target_, state.row, row)) {
      queue_write_history(state, change, row);
      repairs_ += change.is_repair ? 1 : 0;
    } else if (change.is_repair && open_.destination().on_delete == catalog::OnDelete::kIgnore) {
      // The stored row may be one that was only kept, so history has to be told that it is live.
      queue_history(history::HistoryOp::kInsert, row, change, true);
    }
    state.set(row);
  }

  void fold_partial_update(RowState& state, const store::Change& change) {
    // Without a live row there is nothing to merge into, so the row is refetched. The same goes for a partial insert: a
    // row kept by on_delete = 'ignore' does not hold the values that the insert leaves out.
    if (!state.is_live() || change.recorded_as == RecordedAs::kInsert) {
      if (change.recorded_as != RecordedAs::kDifference) queue_write_history(state, change, change.row);
      result_.needs_baseline |= has_history_ && change.recorded_as == RecordedAs::kUpdate;
      result_.incomplete.push_back(change.source_row);
      return;
    }
    values::Row row = state.row;
    if (!merge_partial_update(target_, row, change.row)) result_.incomplete.push_back(change.source_row);
    row.replaced += change.row.replaced;
    fold_write(state, change, row);
  }

  void queue_write_history(const RowState& state, const store::Change& change, const values::Row& row) {
    if (!has_history_) return;
    const bool is_update =
        change.recorded_as == RecordedAs::kUpdate || (change.recorded_as == RecordedAs::kDifference && state.is_live());
    if (is_update) queue_old_row(history::HistoryOp::kBeforeUpdate, state, change.before, change);
    const bool is_from_source = change.kind == Kind::kWrite && change.change_source->cause != values::Cause::kCascade &&
                                !change.has_stored_values;
    queue_history(is_update ? history::HistoryOp::kAfterUpdate : history::HistoryOp::kInsert, row, change,
                  is_from_source);
  }

  // The binlog's image of the old row is recorded if it is whole, and else the stored row, if there is one.
  void queue_old_row(history::HistoryOp op, const RowState& state, const values::Row* image,
                     const store::Change& change) {
    if (!has_history_) return;
    const bool is_from_source =
        image != nullptr && change.change_source->cause == values::Cause::kChange && store::is_whole(target_, *image);
    assert(image != nullptr || state.is_live());
    queue_history(op, is_from_source || !state.is_live() ? *image : state.row, change, is_from_source);
  }

  void queue_history(history::HistoryOp op, const values::Row& row, const store::Change& change, bool is_from_source) {
    if (has_history_) records_.push_back({op, row, change.change_source, change.step, is_from_source});
  }

  // The source has just given a unique value to this row, so any other target row that still has that value is stale.
  // Delete it and have it refetched. Otherwise the target's unique index would reject this change at every retry,
  // before a resync could repair the stale row.
  void remove_stale_unique_conflicts(const store::Change& change) {
    for (const std::vector<std::size_t>& entries : open_.destination().unique_in_source) {
      const auto has_value = [&](std::size_t entry) { return change.row.cells[entry] == values::Cell::kValue; };
      if (change.row.replaced > 0 || !std::ranges::all_of(entries, has_value)) continue;
      const store::Stored* conflicting = store_.find_unique(entries, change.row);
      if (conflicting == nullptr || store::same_key(target_, conflicting->row, change.row)) continue;
      values::ChangeSource change_source = *change.change_source;
      change_source.cause = values::Cause::kResync;
      RowState state(conflicting);
      open_.apply_delete(state, change_source);
      // This also skips a row that was already updated or deleted under the current command ID (TM_SelfModified).
      if (open_.write(conflicting, state, OpenTarget::IfEqual::kWrite) != OpenTarget::Written::kRow) continue;
      open_.record({history::HistoryOp::kDelete, state.row, &change_source});
      store::append_identity(target_, state.row, result_.stale.emplace_back());
      next_command();
    }
  }

  OpenTarget& open_;
  const store::TargetInfo& target_;
  store::Store& store_;
  bool has_history_;
  std::uint32_t command_ = 1;
  std::vector<std::uint32_t> command_of_group_;  // the value of command_ when the key was last written
  std::optional<KeyClaims> claims_;
  BatchResult result_;
  // Results of the current run. They are held back until its write succeeds, as a concurrent update restarts it.
  std::vector<history::Record> records_;
  std::uint64_t repairs_ = 0;
};

}  // namespace

BatchResult apply_keyed(OpenTarget& open, std::span<store::Change> changes) {
  assert(!open.target().key.empty());
  std::vector<const store::Change*> order = sort_by_key(open.target(), changes);
  KeyedBatch batch(open, changes.size());
  if (can_record_apart(open.destination(), changes)) {
    batch.record_apart(changes);
  } else if (open.destination().needs_order()) {
    std::ranges::transform(changes, order.begin(), [](const store::Change& c) { return &c; });
  }
  batch.apply(order);
  return batch.take_result();
}

}  // namespace cdc::apply
