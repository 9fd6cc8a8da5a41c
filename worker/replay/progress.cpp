// Advances the applied position in memory, and stores it with a commit.
#include "worker/replay/progress.h"

#include <cassert>
#include <utility>

#include "worker/pg/transaction.h"

namespace cdc::replay {
namespace {

constexpr std::chrono::milliseconds kStoreInterval{50};

}  // namespace

void Progress::start_at(const source::Checkpoint& checkpoint) {
  applied_ = checkpoint;
  committed_ = checkpoint.position;
  gtids_ = binlog::GtidSet::parse(checkpoint.gtid_set);
}

const source::Checkpoint& Progress::checkpoint() {
  if (std::exchange(gtids_changed_, false)) applied_.gtid_set = gtids_.to_string();
  return applied_;
}

void Progress::advance_past(const source::StreamEvent& event) {
  // A checkpoint must identify its file, which it cannot before the file's format description event has been read.
  if (event.file_created == 0) return;
  if (event.end.file != applied_.position.file) applied_.last_commit = {};
  applied_.position = event.end;
  applied_.file_created = event.file_created;
  applied_.file_server_id = event.file_server_id;
}

void Progress::advance_past(const decode::Transaction& transaction, const source::StreamEvent& last) {
  gtids_.add(transaction.gtid);
  gtids_changed_ = true;
  last_commit_time_ = pg::from_unix(transaction.committed_at);
  advance_past(last);
  applied_.last_commit = last.fingerprint;
}

std::optional<Progress::Clock::time_point> Progress::store_due() const {
  return has_moved() ? std::optional(committed_when_ + kStoreInterval) : std::nullopt;
}

void Progress::store() {
  assert(pg::in_transaction());
  if (has_moved()) catalog::store_checkpoint(source_, checkpoint(), last_commit_time_);
}

void Progress::note_committed() {
  assert(!pg::in_transaction());
  committed_ = applied_.position;
  committed_when_ = Clock::now();
}

}  // namespace cdc::replay
