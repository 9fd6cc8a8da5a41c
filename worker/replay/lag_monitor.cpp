// Measures a source's lag, in time and in bytes of binlog.
#include "worker/replay/lag_monitor.h"

#include <utility>
#include <vector>

#include "worker/pg/process.h"
#include "worker/source/continuity.h"
#include "worker/source/server.h"

namespace cdc::replay {
namespace {

constexpr std::chrono::milliseconds kMeasurementInterval{1000};
// An empty queue can also mean a slow network. So it counts as caught up only after a heartbeat, or if the last
// transaction committed within this many microseconds.
constexpr TimestampTz kRecent = 2000000;

}  // namespace

void LagMonitor::report(bool is_drained) {
  if (std::exchange(has_new_events_, false)) {
    const TimestampTz last_commit = progress_.last_commit_time();
    const bool is_current = last_commit == 0 ? health_.is_caught_up() : pg::now() - last_commit < kRecent;
    if (is_drained && (last_was_heartbeat_ || is_current)) {
      health_.set_caught_up();
    } else if (last_commit != 0) {
      health_.set_behind(last_commit);
    }
  }
  if (has_had_events_) health_.advance(progress_.committed());
}

bool LagMonitor::is_measurement_due() const {
  return !health_.is_caught_up() && Progress::Clock::now() >= measured_when_ + kMeasurementInterval;
}

void LagMonitor::measure_bytes(source::Connection& connection) {
  measured_when_ = Progress::Clock::now();
  const std::vector<source::BinlogFile> files = source::binlog_files(connection);
  if (files.empty()) return;
  const std::uint64_t behind =
      source::bytes_between(files, progress_.applied(), {files.back().name, files.back().size});
  if (behind == 0) return health_.set_caught_up();
  if (health_.is_caught_up()) health_.set_behind(pg::now());
  health_.set_lag_bytes(static_cast<std::int64_t>(behind));
}

}  // namespace cdc::replay
