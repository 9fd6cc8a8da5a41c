// Notes what happens to mappings during a transaction, and ends or opens their history's spans before the commit.
#include "worker/replay/history_coverage.h"

#include <algorithm>
#include <utility>

#include "worker/catalog/events.h"
#include "worker/history/tracks.h"
#include "worker/pg/transaction.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/history_spans.h"

namespace cdc::replay {
namespace {

using catalog::HistoryPoint;
using catalog::HistoryTrack;
using catalog::Mapping;
using catalog::SpanEnd;

// Each may lock a target and its history, with their indexes, until the commit.
constexpr int kMostOpenedAtOnce = 50;

SpanEnd cause_of_end(const Mapping& mapping, const catalog::Uncovered& state) {
  if (!mapping.failure.empty()) return SpanEnd::kFailure;
  if (mapping.dropped) return SpanEnd::kDrop;
  if (state.wants_scan) return SpanEnd::kResync;
  return state.wants_refetch ? SpanEnd::kRefetch : SpanEnd::kSchema;
}

bool led_to_scan(const catalog::HistorySpan& span, bool awaited_repair) {
  return span.ended_by == SpanEnd::kResync || span.ended_by == SpanEnd::kFailure || span.ended_by == SpanEnd::kDrop ||
         (span.ended_by == SpanEnd::kBinlog && awaited_repair);
}

}  // namespace

HistoryCoverage::HistoryCoverage(const catalog::Source& source, const schema::Dialect& server,
                                 std::function<source::Connection&()> connection)
    : source_(source), whole_seconds_(setup::logs_whole_seconds(server)), connection_(std::move(connection)) {}

TimestampTz HistoryCoverage::advance_clock(TimestampTz committed_at) {
  return *(clock_ = std::max(clock_.value_or(committed_at), committed_at));
}

bool HistoryCoverage::has_news(const dispatch::RepairQueue& repairs) const {
  return is_reloaded_ || std::ranges::any_of(repairs.unsaved(), [&](const dispatch::ActiveMapping* active) {
           return active->mapping.history != 0 && active->needs_sync() && !in_gap_.contains(active->mapping.id);
         });
}

void HistoryCoverage::note_requests(const dispatch::RepairQueue& repairs) {
  for (const dispatch::ActiveMapping* active : repairs.unsaved()) {
    const bool is_new = active->mapping.history != 0 && active->needs_sync() && !in_gap_.contains(active->mapping.id);
    if (is_new) to_review_.insert(active->mapping.id);
  }
}

void HistoryCoverage::after_transaction(const binlog::Position& end) {
  const HistoryPoint point{end, clock_.value_or(0)};
  review({point, point, true});
}

void HistoryCoverage::before_commit(dispatch::TableRegistry& registry, const binlog::Position& applied) {
  if (!last_commit_) advance_clock(catalog::last_committed_at(source_.id));
  // After a reload, review() looks at all mappings, and these may be gone from the registry.
  for (const catalog::MappingId id : is_reloaded_ ? std::set<catalog::MappingId>() : in_gap_) {
    if (!registry.mapping(id).needs_sync()) to_review_.insert(id);
  }
  for (int i = 0; i < kMostOpenedAtOnce && !postponed_.empty(); ++i) {
    to_review_.insert(postponed_.extract(postponed_.begin()));
  }
  const HistoryPoint point{applied, *clock_};
  // A request that only the last flush has made may be due to any transaction since the last commit.
  review({last_commit_.value_or(point), point, false});
  last_commit_ = point;
}

void HistoryCoverage::review(const Occasion& occasion) {
  if (!is_reloaded_ && to_review_.empty()) return;
  std::optional<std::vector<catalog::MappingId>> only;
  if (!is_reloaded_) only.emplace(to_review_.begin(), to_review_.end());
  std::set<catalog::MappingId> still_in_gap;
  source_now_.reset();
  int opened = 0;
  for (const catalog::Uncovered& state : catalog::uncovered_mappings(source_.id, only)) {
    const std::vector<Mapping> mappings = catalog::table_mappings(source_.id, state.table);
    const Mapping& mapping = *std::ranges::find(mappings, state.id, &Mapping::id);
    const bool awaits_repair = state.wants_scan || state.wants_refetch;
    if (mapping.is_active() && awaits_repair) still_in_gap.insert(state.id);
    if (state.is_in_known_gap) continue;
    end_span(mapping, state, occasion);
    if (!mapping.is_active() || given_up_.contains(state.id)) continue;
    if (++opened > kMostOpenedAtOnce) {
      postponed_.insert(state.id);
    } else if (const auto error = setup::attempt([&] { open_span(mapping, state, occasion); })) {
      given_up_.insert(state.id);
      catalog::log_event(source_.id, mapping.target, catalog::EventKind::kError,
                         "changes are recorded, but as_of cannot use them: " + pg::describe(*error));
    }
  }
  std::erase_if(in_gap_, [&](catalog::MappingId id) { return is_reloaded_ || to_review_.contains(id); });
  in_gap_.merge(still_in_gap);
  to_review_.clear();
  is_reloaded_ = false;
}

void HistoryCoverage::end_span(const Mapping& mapping, const catalog::Uncovered& state, const Occasion& occasion) {
  const std::optional<HistoryTrack> track = catalog::track_of_mapping(mapping.id);
  if (!track) return;
  const SpanEnd cause = cause_of_end(mapping, state);
  const auto span = catalog::last_span(track->id);
  const bool is_open = span && !span->ended_by;
  if (!is_open && cause != SpanEnd::kDrop) return;
  catalog::end_span(*track, cause, cause == SpanEnd::kSchema ? occasion.start : occasion.end,
                    history::last_record(track->history), occasion.in_transaction && cause != SpanEnd::kSchema);
  // What was asked for before the session's first commit came from outside the stream. But the stream skips the events
  // of a table whose definition has been read again.
  if (cause == SpanEnd::kResync && !last_commit_ &&
      catalog::find_tracked(source_.id, mapping.table).value().read_at <= occasion.end.position) {
    mild_gaps_[mapping.id] = state.scans_asked;
  }
  if (cause == SpanEnd::kRefetch) mild_gaps_[mapping.id] = state.scans_asked;
  // Under `ignore` a refetch does not record that the query has let its row go.
  if (cause == SpanEnd::kRefetch && mapping.on_delete == catalog::OnDelete::kIgnore && !mapping.query.empty()) {
    history::require_baseline(mapping);
  }
}

void HistoryCoverage::open_span(const Mapping& mapping, const catalog::Uncovered& state, const Occasion& occasion) {
  HistoryTrack track = setup::ensure_track(mapping);
  HistoryPoint start = occasion.start;
  if (start.at == 0) start.at = source_now();
  setup::note_joining(track, start);
  if (state.wants_scan || state.wants_refetch) return;

  std::optional<catalog::HistorySpan> last = catalog::last_span(track.id);
  const auto gap = mild_gaps_.extract(mapping.id);
  const bool stayed_mild = gap && gap.mapped() == state.scans_asked;
  if (!stayed_mild && last && last->ended_by == SpanEnd::kRefetch) {
    last->ended_by = SpanEnd::kResync;
    catalog::store_span(*last);
  }
  if (last && led_to_scan(*last, in_gap_.contains(mapping.id)))
    setup::note_resync(mapping, track, *last, start.position);
  if (stayed_mild && last && resync_found_nothing(track, *last)) {
    last->ended_by.reset();
    return catalog::store_span(*last);
  }
  // A repair tells the rows as they are now, and not since when they have been so.
  const bool goes_on =
      last ? last->ended_by == SpanEnd::kSchema || last->ended_by == SpanEnd::kBinlog : occasion.in_transaction;
  if (!goes_on || in_gap_.contains(mapping.id)) start.at = std::max(start.at, source_now());
  if (last) start.at = std::max(start.at, last->from.at);
  setup::open_span(mapping, track, start, whole_seconds_);
}

bool HistoryCoverage::resync_found_nothing(const HistoryTrack& track, const catalog::HistorySpan& span) const {
  if (span.ended_by != SpanEnd::kResync || track.needs_baseline || track.layout != span.layout ||
      track.base_id != span.base_id) {
    return false;
  }
  return !history::has_repairs_after(track, span);
}

TimestampTz HistoryCoverage::source_now() {
  if (!source_now_) source_now_ = setup::read_source_time(connection_()).now;
  return *source_now_;
}

}  // namespace cdc::replay
