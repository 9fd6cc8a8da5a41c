// Keeps the spans that history covers in step with the worker: one ends where its target may stop being equal to the
// source, and the next opens where it is equal again. They commit together with the records.
//
// The catalog is the truth. This class only knows when to look at it, so that a transaction normally costs nothing.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "worker/catalog/history_tracks.h"
#include "worker/dispatch/repair_queue.h"
#include "worker/schema/dialect.h"
#include "worker/source/connection.h"

namespace cdc::replay {

class HistoryCoverage {
 public:
  HistoryCoverage(const catalog::Source& source, const schema::Dialect& server,
                  std::function<source::Connection&()> connection);

  // For every source transaction, before its rows. Returns the latest commit time so far: MariaDB stamps a transaction
  // with the start of its last statement, so the times in a binlog can go back.
  TimestampTz advance_clock(TimestampTz committed_at);

  void note_reload() { is_reloaded_ = true; }  // DDL or configuration may have changed any mapping
  // Whether a mapping with history has come to need a repair, or there was a reload.
  bool has_news(const dispatch::RepairQueue& repairs) const;
  void note_requests(const dispatch::RepairQueue& repairs);  // before they are saved

  // Call these with all changes flushed and all requests saved.
  void after_transaction(const binlog::Position& end);
  void before_commit(dispatch::TableRegistry& registry, const binlog::Position& applied);

  bool has_work() const { return !postponed_.empty(); }  // left for the next commit

 private:
  struct Occasion {
    catalog::HistoryPoint end;    // for a span that must end
    catalog::HistoryPoint start;  // for one that can open
    bool in_transaction = false;
  };

  void review(const Occasion& occasion);
  void end_span(const catalog::Mapping& mapping, const catalog::Uncovered& state, const Occasion& occasion);
  void open_span(const catalog::Mapping& mapping, const catalog::Uncovered& state, const Occasion& occasion);
  bool resync_found_nothing(const catalog::HistoryTrack& track, const catalog::HistorySpan& span) const;
  TimestampTz source_now();

  const catalog::Source& source_;
  bool whole_seconds_;
  std::function<source::Connection&()> connection_;
  std::optional<TimestampTz> clock_;                  // read from the catalog at its first use
  std::optional<catalog::HistoryPoint> last_commit_;  // of the worker
  std::optional<TimestampTz> source_now_;             // within one review
  bool is_reloaded_ = true;
  std::set<catalog::MappingId> to_review_;
  std::set<catalog::MappingId> in_gap_;     // waiting for a scan or refetch
  std::set<catalog::MappingId> postponed_;  // for lack of room in the lock table
  std::set<catalog::MappingId> given_up_;
  // For the gaps that this session began with a refetch, or with a resync that a user asked for: the number of the last
  // scan asked for then. If that is still the last at the gap's end, nothing worse has happened meanwhile.
  std::map<catalog::MappingId, std::int64_t> mild_gaps_;
};

}  // namespace cdc::replay
