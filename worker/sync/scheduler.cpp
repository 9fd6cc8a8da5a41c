// Chooses the next mapping to read for, starts its read, and writes the chunk once the stream has reached its high
// watermark.
#include "worker/sync/scheduler.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/pg/transaction.h"
#include "worker/shmem/settings.h"
#include "worker/source/server.h"
#include "worker/sync/damage.h"
#include "worker/sync/definition_check.h"
#include "worker/sync/read_errors.h"
#include "worker/sync/scan.h"
#include "worker/sync/wanted_columns.h"

namespace cdc::sync {
namespace {

constexpr std::size_t kKeysPerRefetch = 1000;
// The stream waits while a read does, so a table that is locked in MySQL is not tried again at once.
constexpr std::chrono::milliseconds kBusyDelay{1000};
constexpr int kThrottledChunksPerSecond = 5;

// A scan discards the stored refetches when it begins. Until then they must not be read: DDL may have asked for the
// scan because it changed the key by which they were stored.
bool can_refetch(const ActiveMapping& active) {
  return !active.refetches.empty() && (!active.scan.wanted() || active.scan.under_way());
}

source::ChunkRequest make_request(const ActiveMapping& active, const source::Checkpoint& applied) {
  source::ChunkRequest request;
  request.table = active.table->definition();
  request.low_watermark = applied;
  const int rate = shmem::settings.copy_rows_per_second;
  const int rows = shmem::settings.chunk_rows;
  request.max_rows = static_cast<std::size_t>(rate == 0 ? rows : std::clamp(rate / kThrottledChunksPerSecond, 1, rows));
  try {
    request.wanted = wanted_columns(active.mapping, request.table);
  } catch (const pg::Error& error) {
    throw apply::TargetError(error, active.mapping.id);
  }
  return request;
}

}  // namespace

Scheduler::Scheduler(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                     dispatch::Dispatcher& dispatcher, SourceAccess access)
    : registry_(registry),
      repairs_(repairs),
      access_(std::move(access)),
      context_(repairs, dispatcher),
      reconciler_(context_) {
  for (const catalog::MappingId id : std::exchange(registry.syncing(), {})) {
    ActiveMapping& active = registry.mapping(id);
    if (!active.needs_sync()) continue;
    context_.state(active).last_required_refetch = active.refetches.newest_id;
    enqueue(active);
  }
  repairs_.set_listener([this](ActiveMapping& active) { enqueue(active); });
}

Scheduler::~Scheduler() {
  repairs_.set_listener({});
  for (ActiveMapping* active : queue_) active->observer = nullptr;
}

// Choosing a mapping.

void Scheduler::enqueue(ActiveMapping& active) {
  if (std::exchange(context_.state(active).is_queued, true)) return;
  active.observer = &reconciler_;
  queue_.push_back(&active);
  registry_.syncing().insert(active.mapping.id);
}

// Rotates the queue until a mapping that has something to do is at its front, and returns that one. Mappings that no
// longer need sync leave the queue on the way.
ActiveMapping* Scheduler::next_mapping(const binlog::Position& applied) {
  for (std::size_t left = queue_.size(); left > 0; --left) {
    ActiveMapping* active = queue_.front();
    if (is_ready_to_finish(*active) || can_read(*active, applied)) return active;
    queue_.pop_front();
    if (active->needs_sync()) {
      queue_.push_back(active);
    } else {
      context_.state(*active).is_queued = false;
      active->observer = nullptr;
    }
  }
  return nullptr;
}

// Cascades reach a mapping through the lookups of its own table and of its ancestors, so those are scanned first. A
// lookup whose scan was requested later does not count, or repeated requests could hold up this mapping for ever. Nor
// do lookups on one cycle wait for each other to begin.
bool Scheduler::may_run_scan(const ActiveMapping& active) const {
  const auto goes_first = [&](const dispatch::Table* table) {
    const ActiveMapping* other = table->lookup;
    if (other == nullptr || other == &active || !other->scan.wanted()) return false;
    const bool is_on_same_cycle = active.table->lookup == &active && table->descends_from(*active.table);
    return !is_on_same_cycle && repairs_.request_order(*other) <= repairs_.request_order(active);
  };
  if (active.scan.under_way()) return !waits_for_cycle(active);
  return !goes_first(active.table) && std::ranges::none_of(active.table->ancestors, goes_first);
}

bool Scheduler::can_continue_scan(const ActiveMapping& active) const {
  const bool has_rows_to_read = active.scan.wanted() && !(active.scan.under_way() && active.scan.read_all);
  return Clock::now() >= throttled_until_ && has_rows_to_read && may_run_scan(active);
}

bool Scheduler::can_read(const ActiveMapping& active, const binlog::Position& applied) const {
  const CopyState& state = context_.state(active);
  // The stream skips a table's events until it reaches the position at which the definition was read.
  if (Clock::now() < state.not_before || applied < active.table->tracked.read_at) return false;
  if (state.retry_after && applied < *state.retry_after) return false;
  return can_refetch(active) || can_continue_scan(active);
}

bool Scheduler::is_ready_to_finish(const ActiveMapping& active) const {
  return active.scan.under_way() && active.scan.read_all && context_.state(active).last_required_refetch == 0;
}

std::optional<Clock::time_point> Scheduler::next_chance() const {
  const Clock::time_point now = Clock::now();
  std::optional<Clock::time_point> next;
  const auto consider = [&](Clock::time_point time) {
    if (time > now && (!next || time < *next)) next = time;
  };
  consider(throttled_until_);
  for (const ActiveMapping* active : queue_) consider(context_.state(*active).not_before);
  return next;
}

// Reading and writing chunks.

bool Scheduler::has_work(const binlog::Position& applied) {
  try {
    if (is_reading()) {
      std::optional<source::Chunk> chunk = reader_->poll();
      if (!chunk) return false;
      buffer_chunk(std::move(*chunk));
    }
    if (buffered_chunk()) return is_due(applied);
    if (KeylessScan* scan = reconciler_.keyless_scan()) {
      return (Clock::now() >= throttled_until_ && scan->has_chunk()) || scan->can_repair(applied);
    }
  } catch (const source::Error&) {
    handle_read_error(mapping_being_read());
  } catch (const binlog::Error&) {
    throw_unreadable(mapping_being_read().mapping);  // a value that cannot be parsed
  }
  if (next_mapping(applied) != nullptr) return true;
  // The reader's connection would otherwise lie idle until the server or a firewall ends it.
  if (is_idle()) reader_.reset();
  return false;
}

catalog::MappingId Scheduler::work(const source::Checkpoint& applied) {
  assert(pg::in_transaction());
  assert(!is_reading() && (!buffered_chunk() || is_due(applied.position)));
  repairs_.save();
  if (reconciler_.keyless_scan() != nullptr) return work_on_keyless_scan(applied.position);

  const std::shared_ptr<BufferedChunk> due = reconciler_.take_chunk();
  if (due) record_progress(*std::exchange(read_, {}), due->chunk());
  // Start the next read first, so that MySQL works on it while this chunk is written.
  ActiveMapping* next = next_mapping(applied.position);
  if (next != nullptr) {
    queue_.pop_front();
    queue_.push_back(next);
    // A new scan asks whether its target is empty, so it must not begin before that target's chunk is written.
    const bool must_follow_write = due && next == &due->mapping() && !next->scan.under_way();
    if (!is_ready_to_finish(*next) && !must_follow_write) start_read(*next, applied);
  }
  if (due) due->write_rest(applied.position);

  ActiveMapping* written = due ? &due->mapping() : next;
  if (written == nullptr) return 0;
  if (is_ready_to_finish(*written)) {
    delete_missing(context_, *written, applied.position);
    end_scan(context_, *written);
  } else if (!due) {
    return 0;
  }
  return written->mapping.id;
}

void Scheduler::start_read(ActiveMapping& active, const source::Checkpoint& applied) {
  assert(!read_);
  CopyState& state = context_.state(active);
  source::ChunkRequest request = make_request(active, applied);
  state.refetch_has_turn = !state.refetch_has_turn;
  if (can_refetch(active) && (state.refetch_has_turn || !can_continue_scan(active))) {
    if (!prepare_refetch(active, request)) return;
  } else {
    if (!active.scan.under_way()) {
      try {
        if (active.scan.copied) require_same_definition(access_.connection(), active.table->definition());
      } catch (const source::Error&) {
        return handle_read_error(active);
      }
      begin_scan(context_, active);
    }
    absorb_damage(context_, active);
    if (active.table->key.empty()) {
      active.scan.rows_copied = 0;
      return reconciler_.set_keyless_scan(std::make_unique<KeylessScan>(
          context_, active, access_.options, std::move(request), access_.wake, std::exchange(state.uncompared, {})));
    }
    request.after = active.scan.cursor;
    read_ = Read{&active, std::nullopt};
  }
  if (!reader_) reader_.emplace(access_.options, access_.wake);
  reader_->start(std::move(request));
}

// Puts the oldest stored refetches into the request. False if there is none that can be read.
bool Scheduler::prepare_refetch(ActiveMapping& active, source::ChunkRequest& request) {
  CopyState& state = context_.state(active);
  catalog::Refetch batch =
      state.paged_refetch ? state.paged_refetch->batch : catalog::oldest_refetch(active.mapping.id, kKeysPerRefetch);
  for (const std::string& name : batch.columns) {
    if (const auto column = schema::find_column(request.table, name)) request.match_columns.push_back(*column);
  }
  if (batch.keys.empty() || active.table->key.empty() || request.match_columns.size() != batch.columns.size()) {
    if (!batch.keys.empty()) repairs_.request_resync(active, "the table changed before some rows could be read again");
    dispatch::RepairQueue::discard_refetches(active);
    state.last_required_refetch = 0;
    return false;
  }
  if (state.paged_refetch) request.after = state.paged_refetch->cursor;
  request.keys = batch.keys;
  read_ = Read{&active, std::move(batch)};
  return true;
}

void Scheduler::buffer_chunk(source::Chunk chunk) {
  note_good_read(*read_->active);
  std::vector<std::string> requested_keys;
  if (read_->refetch && read_->refetch->columns.empty()) {
    requested_keys = read_->refetch->keys;
    requested_keys.resize(chunk.keys_done);
  }
  reconciler_.set_chunk(
      std::make_shared<BufferedChunk>(context_, *read_->active, std::move(chunk), std::move(requested_keys)));
}

// The chunk is written later in the same transaction.
void Scheduler::record_progress(const Read& read, const source::Chunk& chunk) {
  ActiveMapping& active = *read.active;
  CopyState& state = context_.state(active);
  if (!read.refetch) {
    active.scan.cursor = chunk.cursor;
    active.scan.read_all = chunk.exhausted;
    active.scan.rows_copied += static_cast<std::int64_t>(chunk.size());
    if (chunk.estimate) active.scan.rows_estimated = static_cast<std::int64_t>(*chunk.estimate);
    // Refetches that are queued after the last chunk do not count, or a busy source would keep the scan from ending.
    state.last_required_refetch = active.refetches.newest_id;
    return throttle(chunk.size());
  }
  const bool is_by_key = read.refetch->columns.empty();
  if (!is_by_key && !chunk.exhausted) {
    state.paged_refetch = {*read.refetch, chunk.cursor};
    return;
  }
  state.paged_refetch.reset();
  const std::int64_t oldest_id = dispatch::RepairQueue::complete_refetches(
      active, *read.refetch, is_by_key ? chunk.keys_done : read.refetch->keys.size());
  if (oldest_id == 0 || oldest_id > state.last_required_refetch) state.last_required_refetch = 0;
}

void Scheduler::throttle(std::size_t rows) {
  const int rate = shmem::settings.copy_rows_per_second;
  if (rate == 0) return;
  throttled_until_ = Clock::now() + std::chrono::microseconds(rows * 1000000 / static_cast<std::size_t>(rate));
}

// Tables with no key.

catalog::MappingId Scheduler::work_on_keyless_scan(const binlog::Position& applied) {
  KeylessScan& scan = *reconciler_.keyless_scan();
  ActiveMapping& active = scan.mapping();
  if (scan.holds_chunk() && Clock::now() >= throttled_until_) {
    note_good_read(active);
    throttle(scan.spool_chunk());
  }
  if (!scan.can_repair(applied)) return 0;
  const bool is_done = scan.repair(applied);
  repairs_.note_scan(active);
  if (!is_done) return active.mapping.id;
  UncomparedRows& uncompared = context_.state(active).uncompared;
  uncompared = reconciler_.take_keyless_scan()->take_uncompared();
  // Otherwise the scan stays under way, and the mapping's next turn reads the table again.
  if (uncompared->empty()) {
    uncompared.reset();
    end_scan(context_, active);
  }
  return active.mapping.id;
}

std::optional<Scheduler::Suspended> Scheduler::suspend() {
  if (reconciler_.keyless_scan() == nullptr) return std::nullopt;
  const ActiveMapping& active = reconciler_.keyless_scan()->mapping();
  return Suspended{active.mapping, active.table->definition(), reconciler_.take_keyless_scan()};
}

void Scheduler::resume(Suspended suspended) {
  const auto is_same = [&](const ActiveMapping& each) { return each.mapping.id == suspended.mapping.id; };
  const auto active = std::ranges::find_if(registry_.mappings(), is_same);
  // DDL on another shard may have changed a route's target.
  if (active == registry_.mappings().end() || active->mapping.shares_target()) return;
  if (!active->scan.under_way() || active->table->definition() != suspended.definition) return;
  suspended.scan->move_to(context_, *active);
  reconciler_.set_keyless_scan(std::move(suspended.scan));
}

// Failed reads.

ActiveMapping& Scheduler::mapping_being_read() const {
  assert(reconciler_.keyless_scan() != nullptr || read_);
  return reconciler_.keyless_scan() != nullptr ? reconciler_.keyless_scan()->mapping() : *read_->active;
}

void Scheduler::note_good_read(ActiveMapping& active) {
  context_.state(active).retry_after.reset();
  context_.state(active).waiting_reason.clear();
}

// Call it while handling a source::Error. It returns if the read can be tried again later.
void Scheduler::handle_read_error(ActiveMapping& active) {
  read_.reset();
  reconciler_.take_keyless_scan();
  CopyState& state = context_.state(active);
  try {
    throw;
  } catch (const source::Error& error) {
    const ReadFault fault = classify(error);
    if (fault == ReadFault::kSource) throw;
    if (fault == ReadFault::kTransient) {
      state.not_before = Clock::now() + kBusyDelay;
      state.waiting_reason =
          "the copy of " + schema::display(active.mapping.table) + " waits: " + pg::describe(pg::current_error());
    } else if (!state.retry_after) {
      // DDL that the stream has yet to replay may explain any other error. With grants by column, even a dropped column
      // is reported as access denied.
      state.retry_after = source::binlog_end(access_.connection());
    } else if (may_be_stale(access_.connection(), active.table->definition(), error)) {
      // The stream has replayed all that was logged and met no DDL, so the table changed without a binlog entry.
      throw values::StaleDefinition(active.mapping.table, error.what());
    } else {
      throw_unreadable(active.mapping);
    }
  }
}

std::string Scheduler::waiting_reason() const {
  for (const ActiveMapping* active : queue_) {
    const std::string& reason = context_.state(*active).waiting_reason;
    if (!reason.empty() && active->needs_sync()) return reason;
  }
  return {};
}

}  // namespace cdc::sync
