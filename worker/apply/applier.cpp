// Bounds what the batches hold, and shares one ChangeSource among the changes of an event.
#include "worker/apply/applier.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <map>
#include <new>
#include <utility>

#include "worker/apply/batch.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/timestamp.h>
}

namespace cdc::apply {
namespace {

// Limits for all batches together. A larger batch folds more changes, finds its keys closer together in the indexes,
// and opens each target less often. With thousands of targets, which take memory too, the worker has no room for more.
constexpr std::size_t kBatchBytes = std::size_t{21} << 20;
constexpr std::size_t kBatchChanges = 98304;

// Within one event, two statement texts with the same length and the same first bytes are taken as equal. Comparing the
// whole text for each row would be quadratic in the size of a multi-row INSERT.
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
  return a.gtid == b.gtid && a.scope == b.scope && a.connection_id == b.connection_id &&
         a.statement.size() == b.statement.size() &&
         a.statement.substr(0, kComparedStatementBytes) == b.statement.substr(0, kComparedStatementBytes);
}

}  // namespace

Applier::Applier(catalog::Source source, Incomplete incomplete)
    : source_(std::move(source)), incomplete_(std::move(incomplete)) {}

Applier::~Applier() = default;

TableWriter& Applier::add_writer(const catalog::Mapping& mapping, const schema::Table& table) {
  return *writers_.emplace_back(std::make_unique<TableWriter>(*this, mapping, table));
}

void Applier::flush_if_full() {
  if (changes_ < kBatchChanges && memory_.size() < kBatchBytes) return;
  flush();
  free_memory();
}

void Applier::flush() {
  for (Batch* batch : waiting_) {
    batch->flush();
    batch->is_waiting_ = false;
  }
  waiting_.clear();
}

void Applier::end_transaction() {
  flush();
  store_counts();
  free_memory();
}

const values::ChangeSource* Applier::keep(const values::ChangeSource& change_source, bool for_history) {
  assert(CurrentMemoryContext == memory());
  if (last_kept_ != nullptr && same_event(change_source, *last_kept_) &&
      change_source.committed_at == last_given_time_ && (!for_history || same_author(change_source, *last_kept_))) {
    return last_kept_;
  }
  const values::ChangeSource previous = last_kept_ != nullptr ? *last_kept_ : values::ChangeSource{};
  last_kept_ = new (pg::call([] { return palloc(sizeof(values::ChangeSource)); })) values::ChangeSource(change_source);
  last_given_time_ = change_source.committed_at;
  if (change_source.committed_at == 0) last_kept_->committed_at = GetCurrentTimestamp();
  last_kept_->binlog_file = keep_text(change_source.binlog_file, previous.binlog_file);
  last_kept_->gtid = for_history ? keep_text(change_source.gtid, previous.gtid) : std::string_view();
  last_kept_->scope = for_history ? keep_text(change_source.scope, previous.scope) : std::string_view();
  last_kept_->statement = for_history ? keep_text(change_source.statement, previous.statement) : previous.statement;
  return last_kept_;
}

void Applier::store_counts() {
  assert(waiting_.empty());
  std::map<catalog::MappingId, catalog::Counts> counts;
  for (Batch* batch : std::exchange(locked_, {})) {
    batch->is_locked_ = false;
    if (batch->counts != catalog::Counts{}) counts[batch->mapping_.id] = std::exchange(batch->counts, {});
  }
  catalog::add_counts(counts);
}

void Applier::free_memory() {
  assert(waiting_.empty());
  memory_.reset();
  changes_ = 0;
  last_kept_ = nullptr;
}

}  // namespace cdc::apply
