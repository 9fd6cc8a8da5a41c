// Locking, flushing and error context of a Batch.
#include "worker/apply/batch.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/binlog/position.h"
#include "worker/history/tracks.h"
#include "worker/store/identity.h"
#include "worker/store/size_limits.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <storage/lmgr.h>
}

namespace cdc::apply {

Batch::Batch(Applier& applier, const catalog::Mapping& mapping, const schema::Table& table)
    : applier_(applier), mapping_(mapping), table_(table) {}

void Batch::lock_and_bind() {
  assert(pg::in_transaction());
  if (!is_locked_) {
    // LockRelationOid also processes pending invalidations, so the watch below sees any DDL that we waited for.
    pg::call([&] {
      LockRelationOid(mapping_.target, RowExclusiveLock);
      if (mapping_.history != InvalidOid) LockRelationOid(mapping_.history, RowExclusiveLock);
    });
  }
  // Queued changes were projected with the present Binding, so it stays while there are any. That is safe: while we
  // hold RowExclusiveLock, other sessions can cause only harmless invalidations, as by ANALYZE or CREATE INDEX
  // CONCURRENTLY.
  if (binding_ == nullptr || (binding_->watch.fired() && changes_.empty())) {
    pg::limit_catalog_caches();
    binding_ = std::make_unique<Binding>(applier_.source_, mapping_, table_);
  }
  if (!is_locked_) applier_.locked_.push_back(this);
  is_locked_ = true;
}

void Batch::flush_conflicting_batches() {
  assert(is_locked_ && depth_ > 0);
  if (applier_.last_ == this) return;
  // A trigger may read any target, and must see each as it was at that point of the binlog.
  const Destination& destination = binding_->destination;
  if (destination.target.has_triggers ||
      (applier_.last_ != nullptr && applier_.last_->binding_->destination.target.has_triggers)) {
    applier_.flush();
  } else if (mapping_.shares_target() && destination.needs_order()) {
    Batch* other = std::exchange(applier_.last_of_target_[mapping_.target], this);
    if (other != nullptr && other != this) other->flush();
  }
  applier_.last_ = this;
}

void Batch::add(store::Change change, const values::ChangeSource& change_source) {
  assert(change.kind != store::Change::Kind::kPartialUpdate || change.source_row != nullptr);
  assert(store::has_key(binding_->destination.target, change.row));
  flush_conflicting_batches();
  change.change_source = applier_.keep(change_source, mapping_.history != InvalidOid);
  if (!change.is_repair) change.step = applier_.step_;
  changes_.push_back(change);
  if (mapping_.is_internal() && change.kind != store::Change::Kind::kDelete && applier_.shadow_watcher_) {
    applier_.shadow_watcher_(binding_->destination.target, change.row);
  }
  ++applier_.changes_;
  if (!is_waiting_) applier_.waiting_.push_back(this);
  is_waiting_ = true;
}

void Batch::flush() {
  if (changes_.empty()) return;
  assert(is_locked_ && is_waiting_);
  BatchResult result;
  guarded(nullptr, nullptr, [&](Binding& /*binding*/) {
    with_target([&](OpenTarget& open) {
      result = open.target().key.empty() ? apply_keyless(open, changes_) : apply_keyed(open, changes_);
    });
  });
  changes_ = std::vector<store::Change>();
  ++flushes;
  repairs += result.repairs;
  if (result.needs_baseline && mapping_.on_delete != catalog::OnDelete::kIgnore) history::require_baseline(mapping_);
  const pg::InMemory in(memory());
  for (const values::Row* row : result.incomplete) report_incomplete(*row);
  if (result.needs_resync) report_incomplete(values::absent_row(table_.columns.size()));
  for (const std::string& identity : result.stale) {
    const store::TargetInfo& target = binding_->destination.target;
    values::Row row = values::absent_row(target.columns.size());
    store::read_identity(target, identity, row);
    report_incomplete(binding_->source_key_of(row));
  }
}

void Batch::flush_target() {
  if (!mapping_.shares_target()) return flush();
  for (Batch* batch : applier_.waiting_) {
    if (batch->mapping_.target == mapping_.target) batch->flush();
  }
}

// This is not an ErrorContextCallback, since those do not run for errors that are thrown as C++ exceptions. It runs
// before the transaction is aborted, so it must not read the catalogs.
TargetError Batch::with_context(pg::Error error, const values::Row* row, const values::ChangeSource* change_source) {
  std::string context = "applying " + schema::display(mapping_.table);
  if (binding_ != nullptr) {
    const store::TargetInfo& target = binding_->destination.target;
    context += " to " + target.name;
    if (current_change_ != nullptr) change_source = current_change_->change_source;
    if (!target.key.empty() && (current_change_ != nullptr || row != nullptr)) {
      context += ", key " + (current_change_ != nullptr ? store::describe_key(target, current_change_->row)
                                                        : store::describe_key(binding_->source_table, *row));
    }
    store::explain_size_limit(error, target);
    // The lookup did not find this key, so another transaction has inserted it since. Report a serialization failure,
    // which is retried.
    if (error.sqlstate == ERRCODE_UNIQUE_VIOLATION && !target.has_triggers && !target.by_sql &&
        std::ranges::count(target.key_indexes, error.constraint_name) > 0) {
      error.sqlstate = ERRCODE_T_R_SERIALIZATION_FAILURE;
    }
  }
  if (change_source != nullptr && !change_source->binlog_file.empty()) {
    context += ", at " + binlog::to_string({std::string(change_source->binlog_file), change_source->binlog_offset});
  }
  error.context += (error.context.empty() ? "" : "\n") + context;
  return {std::move(error), mapping_.id};
}

}  // namespace cdc::apply
