// Decides what to read next, and moves each pass along. All progress commits with the rows and the position.
#include "worker/sync/syncer.h"

#include <algorithm>
#include <utility>

#include "worker/shmem/settings.h"
#include "worker/source/server.h"
#include "worker/sync/damage.h"
#include "worker/sync/definition_check.h"
#include "worker/sync/read_errors.h"
#include "worker/sync/scan.h"
#include "worker/sync/wanted_columns.h"

namespace cdc::sync {
namespace {

constexpr std::size_t kPendingKeysPerRead = 1000;
// The stream waits while a read does, so a table that is locked in MySQL is left alone for a while.
constexpr std::chrono::milliseconds kBusyDelay{1000};
constexpr int kThrottledChunksPerSecond = 5;

bool has_rows_to_read(const catalog::Scan& scan) { return scan.wanted() && !(scan.under_way() && scan.read_all); }

bool is_done(const dispatch::Flow& flow) {
  return flow.scan.under_way() && flow.scan.read_all && flow.pending_before_delete_missing == 0;
}

source::ChunkRequest make_request(const dispatch::Flow& flow, const source::Checkpoint& applied) {
  source::ChunkRequest request;
  request.table = flow.table->definition();
  request.low_watermark = applied;
  const int rate = shmem::settings.copy_rows_per_second;
  const int rows = shmem::settings.chunk_rows;
  request.max_rows = static_cast<std::size_t>(rate == 0 ? rows : std::clamp(rate / kThrottledChunksPerSecond, 1, rows));
  try {
    request.wanted = wanted_columns(flow.mapping, request.table);
  } catch (const pg::Error& error) {
    throw apply::TargetError(error, flow.mapping.id);
  }
  return request;
}

}  // namespace

Syncer::Syncer(dispatch::Flows& flows, SourceAccess link) : flows_(flows), link_(std::move(link)) {}

bool Syncer::has_work(const binlog::Position& applied) {
  try {
    if (is_reading()) {
      std::optional<source::Chunk> chunk = reader_->poll();
      if (!chunk) return false;
      note_good_read(*read_->flow);
      std::vector<std::string> asked;
      if (read_->pending && read_->pending->columns.empty()) {
        asked = read_->pending->keys;
        asked.resize(chunk->keys_done);
      }
      hold_ = std::make_shared<BufferedChunk>(flows_, *read_->flow, std::move(*chunk), std::move(asked));
    }
    if (hold_) return is_due(applied);
    if (snapshot_)
      return snapshot_->can_compare(applied) || (dispatch::Clock::now() >= not_before_ && snapshot_->has_piece());
  } catch (const source::Error&) {
    handle_read_error(snapshot_ ? snapshot_->flow() : *read_->flow);
  } catch (const binlog::Error&) {
    throw_unreadable((snapshot_ ? snapshot_->flow() : *read_->flow).mapping);  // a value that cannot be parsed
  }
  if (next_flow(applied) != nullptr) return true;
  // Its connection would otherwise lie idle until the server or a firewall ends it.
  if (is_idle()) reader_.reset();
  return false;
}

void Syncer::note_good_read(dispatch::Flow& flow) {
  flow.overtaken_until.reset();
  waits_.erase(&flow);
}

// Call it in a catch block.
void Syncer::handle_read_error(dispatch::Flow& flow) {
  read_.reset();
  snapshot_.reset();
  try {
    throw;
  } catch (const source::Error& error) {
    const ReadFault fault = classify(error);
    if (fault == ReadFault::kSource) throw;
    if (fault == ReadFault::kTransient) {
      flow.not_before = dispatch::Clock::now() + kBusyDelay;
      waits_[&flow] =
          "the copy of " + schema::display(flow.mapping.table) + " waits: " + pg::describe(pg::current_error());
    } else if (!flow.overtaken_until) {
      // DDL may explain it: with grants by column, even a column that was dropped is reported as denied.
      flow.overtaken_until = source::binlog_end(link_.connection());
    } else if (may_be_stale(link_.connection(), flow.table->definition(), error)) {
      // The stream has been through all that was logged, and met no DDL.
      throw values::StaleDefinition(flow.mapping.table, error.what());
    } else {
      throw_unreadable(flow.mapping);
    }
  }
}

std::string Syncer::waiting_reason() const {
  const auto wait = std::ranges::find_if(waits_, [](const auto& each) { return each.first->needs_sync(); });
  return wait == waits_.end() ? std::string() : wait->second;
}

// Cascades reach a flow through the lookups of its own table and of its ancestors, so those are made right first.
// One that was asked for later does not count, or it could hold up the flow for ever.
bool Syncer::may_run_scan(const dispatch::Flow& flow) const {
  const auto goes_first = [&](const dispatch::Table* table) {
    const dispatch::Flow* other = table->lookup;
    if (other == nullptr || other == &flow || !other->scan.wanted()) return false;
    const bool is_mutual = flow.table->lookup == &flow && table->descends_from(*flow.table);
    return !is_mutual && other->wanted_since <= flow.wanted_since;
  };
  if (flow.scan.under_way()) return !waits_for_cycle(flow);
  return !goes_first(flow.table) && std::ranges::none_of(flow.table->ancestors, goes_first);
}

bool Syncer::can_read(const dispatch::Flow& flow, const binlog::Position& applied) const {
  const dispatch::Clock::time_point now = dispatch::Clock::now();
  if (now < flow.not_before || applied < flow.table->tracked.read_at) return false;
  if (flow.overtaken_until && applied < *flow.overtaken_until) return false;
  if (flow.has_pending() && !flow.scan.restart) return true;
  return now >= not_before_ && has_rows_to_read(flow.scan) && may_run_scan(flow);
}

// Leaves the flow that it returns at the front of the agenda.
dispatch::Flow* Syncer::next_flow(const binlog::Position& applied) {
  std::deque<dispatch::Flow*>& sync_queue = flows_.sync_queue();
  for (std::size_t left = sync_queue.size(); left > 0; --left) {
    dispatch::Flow* flow = sync_queue.front();
    if (is_done(*flow) || can_read(*flow, applied)) return flow;
    sync_queue.pop_front();
    flow->is_listed = flow->needs_sync();
    if (flow->is_listed) sync_queue.push_back(flow);
  }
  return nullptr;
}

std::optional<dispatch::Clock::time_point> Syncer::next_chance() const {
  const dispatch::Clock::time_point now = dispatch::Clock::now();
  std::optional<dispatch::Clock::time_point> next;
  const auto consider = [&](dispatch::Clock::time_point time) {
    if (time > now && (!next || time < *next)) next = time;
  };
  consider(not_before_);
  for (const dispatch::Flow* flow : flows_.sync_queue()) consider(flow->not_before);
  return next;
}

catalog::MappingId Syncer::work(const source::Checkpoint& applied) {
  flows_.save();
  if (snapshot_) return work_on_snapshot(applied.position);

  const std::shared_ptr<BufferedChunk> held = std::move(hold_);
  if (held) advance(*std::exchange(read_, {}), held->chunk());
  // The next chunk is read while this one is written.
  dispatch::Flow* next = next_flow(applied.position);
  if (next != nullptr) {
    flows_.sync_queue().pop_front();
    flows_.sync_queue().push_back(next);
    const bool must_follow_write = held && next == &held->flow() && !next->scan.under_way();
    if (!is_done(*next) && !must_follow_write) start(*next, applied);
  }
  if (held) held->write_rest(applied.position);

  dispatch::Flow* written = held ? &held->flow() : next;
  if (written == nullptr || (!held && !is_done(*written))) return 0;
  finish_if_done(*written, applied.position);
  return written->mapping.id;
}

void Syncer::start(dispatch::Flow& flow, const source::Checkpoint& applied) {
  source::ChunkRequest request = make_request(flow, applied);
  const bool pass_can_go_on =
      dispatch::Clock::now() >= not_before_ && has_rows_to_read(flow.scan) && may_run_scan(flow);
  flow.pending_has_turn = !flow.pending_has_turn;
  if (flow.has_pending() && !flow.scan.restart && (flow.pending_has_turn || !pass_can_go_on)) {
    if (!fill_in_pending(flow, request)) return;
  } else {
    if (!flow.scan.under_way()) {
      try {
        if (flow.scan.copied) require_same_definition(link_.connection(), flow.table->definition());
      } catch (const source::Error&) {
        return handle_read_error(flow);
      }
      paged_.erase(&flow);
      unsure_.erase(&flow);
      begin_scan(flows_, flow);
    }
    absorb_damage(flows_, flow);
    if (flow.table->key.empty()) {
      flow.scan.rows_copied = 0;
      snapshot_ = std::make_unique<KeylessScan>(flows_, flow, link_.options, std::move(request), link_.wake);
      return;
    }
    request.after = flow.scan.cursor;
    read_ = Read{&flow, std::nullopt};
  }
  if (!reader_) reader_.emplace(link_.options, link_.wake);
  reader_->start(std::move(request));
}

bool Syncer::fill_in_pending(dispatch::Flow& flow, source::ChunkRequest& request) {
  const auto paged = paged_.find(&flow);
  catalog::Pending pending =
      paged == paged_.end() ? catalog::oldest_pending(flow.mapping.id, kPendingKeysPerRead) : paged->second.pending;
  for (const std::string& name : pending.columns) {
    if (const auto column = schema::find_column(request.table, name)) request.match_columns.push_back(*column);
  }
  if (pending.keys.empty() || flow.table->key.empty() || request.match_columns.size() != pending.columns.size()) {
    if (!pending.keys.empty()) flows_.request_resync(flow, "the table changed before some rows could be read again");
    catalog::clear_pending(flow.mapping.id);
    settle_damage(flow, 0);
    flow.newest_pending = flow.pending_before_delete_missing = 0;
    return false;
  }
  if (paged != paged_.end()) request.after = paged->second.cursor;
  request.keys = pending.keys;
  read_ = Read{&flow, std::move(pending)};
  return true;
}

void Syncer::advance(const Read& read, const source::Chunk& chunk) {
  dispatch::Flow& flow = *read.flow;
  if (!read.pending) {
    flow.scan.cursor = chunk.cursor;
    flow.scan.read_all = chunk.exhausted;
    flow.scan.rows_copied += static_cast<std::int64_t>(chunk.size());
    if (chunk.estimate) flow.scan.rows_estimated = static_cast<std::int64_t>(*chunk.estimate);
    flow.pending_before_delete_missing = flow.newest_pending;
    return throttle(chunk.size());
  }
  const bool is_by_key = read.pending->columns.empty();
  if (!is_by_key && !chunk.exhausted) {
    paged_[&flow] = {*read.pending, chunk.cursor};
    return;
  }
  paged_.erase(&flow);
  const std::int64_t oldest =
      catalog::settle_pending(flow.mapping.id, *read.pending, is_by_key ? chunk.keys_done : read.pending->keys.size());
  settle_damage(flow, oldest);
  if (oldest == 0) flow.newest_pending = 0;
  if (oldest == 0 || oldest > flow.pending_before_delete_missing) flow.pending_before_delete_missing = 0;
}

void Syncer::finish_if_done(dispatch::Flow& flow, const binlog::Position& applied) {
  if (!is_done(flow)) return;
  delete_missing(flows_, flow, applied);
  end_scan(flows_, flow);
}

catalog::MappingId Syncer::work_on_snapshot(const binlog::Position& applied) {
  if (!snapshot_->can_compare(applied)) {
    note_good_read(snapshot_->flow());
    throttle(snapshot_->take_piece());
    return 0;
  }
  dispatch::Flow& flow = snapshot_->flow();
  Unsure& unsure = unsure_[&flow];
  unsure = std::exchange(snapshot_, nullptr)->compare(unsure, applied);
  flows_.note_scan(flow);
  if (unsure->empty()) {
    unsure_.erase(&flow);
    end_scan(flows_, flow);
  }
  return flow.mapping.id;
}

std::optional<Syncer::Suspended> Syncer::suspend() {
  if (!snapshot_) return std::nullopt;
  const dispatch::Flow& flow = snapshot_->flow();
  return Suspended{flow.mapping, flow.table->definition(), std::move(unsure_[&flow]), std::move(snapshot_)};
}

void Syncer::resume(Suspended read) {
  const auto is_same = [&](const dispatch::Flow& flow) { return flow.mapping.id == read.mapping.id; };
  const auto flow = std::ranges::find_if(flows_.all(), is_same);
  // DDL on another shard may have changed a route's target.
  if (flow == flows_.all().end() || flow->mapping.kind == catalog::MappingKind::kRoute) return;
  if (!flow->scan.under_way() || flow->table->definition() != read.definition) return;
  unsure_[&*flow] = std::move(read.unsure);
  snapshot_ = std::move(read.snapshot);
  snapshot_->move_to(flows_, *flow);
}

void Syncer::throttle(std::size_t rows) {
  const int rate = shmem::settings.copy_rows_per_second;
  if (rate != 0)
    not_before_ = dispatch::Clock::now() + std::chrono::microseconds(rows * 1000000 / static_cast<std::size_t>(rate));
}

}  // namespace cdc::sync
