// When batches are written, and what their errors say.
#include "worker/apply/batch.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "worker/binlog/position.h"
#include "worker/store/identity.h"
#include "worker/store/size_limits.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <storage/lmgr.h>
#include <utils/timestamp.h>
}

namespace cdc::apply {
namespace {

// Within one event, two statements that agree this far are taken as one: comparing all for each row is quadratic.
constexpr std::size_t kComparedStatementBytes = 4096;

std::string_view keep_text(std::string_view text, std::string_view kept) {
  if (text.empty()) return {};
  if (text == kept) return kept;
  auto* copy = static_cast<char*>(pg::call([&] { return palloc(text.size()); }));
  std::memcpy(copy, text.data(), text.size());
  return {copy, text.size()};
}

bool same_event(const values::ChangeSource& a, const values::ChangeSource& b) {
  return a.binlog_offset == b.binlog_offset && a.cause == b.cause && a.binlog_file == b.binlog_file;
}

bool same_author(const values::ChangeSource& a, const values::ChangeSource& b) {
  return a.gtid == b.gtid && a.connection_id == b.connection_id && a.statement.size() == b.statement.size() &&
         a.statement.substr(0, kComparedStatementBytes) == b.statement.substr(0, kComparedStatementBytes);
}

}  // namespace

const values::ChangeSource* Batches::keep(const values::ChangeSource& origin, bool for_history) {
  if (last_origin != nullptr && same_event(origin, *last_origin) && origin.committed_at == last_given_time &&
      (!for_history || same_author(origin, *last_origin))) {
    return last_origin;
  }
  const values::ChangeSource previous = last_origin != nullptr ? *last_origin : values::ChangeSource{};
  last_origin = new (pg::call([] { return palloc(sizeof(values::ChangeSource)); })) values::ChangeSource(origin);
  last_given_time = origin.committed_at;
  if (origin.committed_at == 0) last_origin->committed_at = GetCurrentTimestamp();
  last_origin->binlog_file = keep_text(origin.binlog_file, previous.binlog_file);
  last_origin->gtid = for_history ? keep_text(origin.gtid, previous.gtid) : std::string_view();
  last_origin->statement = for_history ? keep_text(origin.statement, previous.statement) : previous.statement;
  return last_origin;
}

void Batches::flush() {
  for (Batch* batch : waiting) {
    batch->flush();
    batch->is_waiting_ = false;
  }
  waiting.clear();
}

void Batches::free() {
  memory.reset();
  changes = 0;
  last_origin = nullptr;
}

void Batches::leave() {
  std::map<catalog::MappingId, catalog::Counts> counts;
  for (Batch* batch : std::exchange(entered, {})) {
    batch->is_entered_ = false;
    if (batch->counts != catalog::Counts{}) counts[batch->mapping_.id] = std::exchange(batch->counts, {});
  }
  catalog::add_counts(counts);
}

Batch::Batch(Batches& all, catalog::Mapping mapping, const schema::Table& table)
    : all_(all), mapping_(std::move(mapping)), table_(table) {}

void Batch::enter() {
  if (!is_entered_) {
    // Taking a lock also takes in the invalidations of those who held it before.
    pg::call([&] {
      LockRelationOid(mapping_.target, RowExclusiveLock);
      if (mapping_.history != InvalidOid) LockRelationOid(mapping_.history, RowExclusiveLock);
    });
  }
  // Waiting changes keep their Binding: under the lock, an invalidation is no more than an ANALYZE or a new index.
  if (binding_ == nullptr || (binding_->watch.fired() && changes_.empty())) {
    binding_ = std::make_unique<Binding>(all_.source, mapping_, table_);
  }
  if (!is_entered_) all_.entered.push_back(this);
  is_entered_ = true;
}

void Batch::flush_conflicting_batches() {
  if (all_.last == this) return;
  // A trigger may read any target, and must find each as it was at that point of the stream.
  const Destination& destination = binding_->destination;
  if (destination.target.has_triggers ||
      (all_.last != nullptr && all_.last->binding_->destination.target.has_triggers)) {
    all_.flush();
  } else if (mapping_.kind == catalog::MappingKind::kRoute && destination.needs_order()) {
    Batch* other = std::exchange(all_.last_of_target[mapping_.target], this);
    if (other != nullptr && other != this) other->flush();
  }
  all_.last = this;
}

void Batch::add(store::Change change, const values::ChangeSource& origin) {
  flush_conflicting_batches();
  change.origin = all_.keep(origin, mapping_.history != InvalidOid);
  changes_.push_back(change);
  ++all_.changes;
  if (!is_waiting_) all_.waiting.push_back(this);
  is_waiting_ = true;
}

void Batch::flush() {
  if (changes_.empty()) return;
  BatchResult result;
  guarded(nullptr, nullptr, [&](Binding& /*binding*/) {
    with_target([&](OpenTarget& flush) {
      result = flush.target().key.empty() ? apply_keyless(flush, changes_) : apply_keyed(flush, changes_);
    });
  });
  changes_ = std::vector<store::Change>();
  repairs += result.repairs;
  const pg::InMemory in(all_.memory.get());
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
  if (mapping_.kind != catalog::MappingKind::kRoute) return flush();
  for (Batch* batch : all_.waiting) {
    if (batch->mapping_.target == mapping_.target) batch->flush();
  }
}

TargetError Batch::explain(pg::Error error, const values::Row* row, const values::ChangeSource* origin) {
  std::string context = "applying " + schema::display(mapping_.table);
  if (binding_ != nullptr) {
    const store::TargetInfo& target = binding_->destination.target;
    context += " to " + target.name;
    if (at_work_ != nullptr) origin = at_work_->origin;
    if (!target.key.empty() && (at_work_ != nullptr || row != nullptr)) {
      context += ", key " + (at_work_ != nullptr ? store::describe_key(target, at_work_->row)
                                                 : store::describe_key(binding_->source_table, *row));
    }
    store::explain_size_limit(error, target);
    // The key was not there when it was looked for, so another transaction has inserted it since.
    if (error.sqlstate == ERRCODE_UNIQUE_VIOLATION && !target.has_triggers && !target.by_sql &&
        std::ranges::count(target.key_indexes, error.constraint_name) > 0) {
      error.sqlstate = ERRCODE_T_R_SERIALIZATION_FAILURE;
    }
  }
  if (origin != nullptr && !origin->binlog_file.empty()) {
    context += ", at " + binlog::to_string({std::string(origin->binlog_file), origin->binlog_offset});
  }
  error.context += (error.context.empty() ? "" : "\n") + context;
  return {std::move(error), mapping_.id};
}

}  // namespace cdc::apply
