// How far a session has come in the binlog. The applied position is always between two source transactions. It runs
// ahead of the committed one, which is in the catalog and is where the next session would start.
#pragma once

#include <chrono>
#include <optional>

#include "worker/binlog/gtid.h"
#include "worker/catalog/sources.h"
#include "worker/decode/transactions.h"

namespace cdc::replay {

class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Progress(catalog::SourceId source) : source_(source) {}
  void start_at(const source::Checkpoint& checkpoint);

  // False for a source with no mapping or rule. Its stored position stays at start_from, so that a table that is added
  // later with snapshot => false gets every change since then.
  bool is_stored() const { return is_stored_; }
  void set_stored(bool is_stored) { is_stored_ = is_stored; }

  const binlog::Position& applied() const { return applied_.position; }
  const source::Checkpoint& checkpoint();  // of the applied position
  const binlog::Position& committed() const { return committed_; }
  // When the last transaction committed on the source; 0 before the session's first.
  TimestampTz last_commit_time() const { return last_commit_time_; }

  void advance_past(const source::StreamEvent& event);  // one that is between transactions
  void advance_past(const decode::Transaction& transaction, const source::StreamEvent& last);

  // When to commit only for the position's sake, as while only unmapped tables change. Nothing if it has not moved.
  std::optional<Clock::time_point> store_due() const;
  void store();           // in the transaction that holds all changes up to the applied position
  void note_committed();  // right after that transaction

 private:
  bool has_moved() const { return is_stored_ && applied_.position != committed_; }

  catalog::SourceId source_;
  bool is_stored_ = false;
  source::Checkpoint applied_;  // its gtid_set is formatted only on demand, and may lag behind gtids_
  binlog::GtidSet gtids_;
  bool gtids_changed_ = false;
  TimestampTz last_commit_time_ = 0;
  binlog::Position committed_;
  Clock::time_point committed_when_{};
};

}  // namespace cdc::replay
