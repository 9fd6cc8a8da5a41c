// Works out from the stream whether the worker has caught up, and how far it is behind, and tells Health.
#pragma once

#include "worker/replay/health.h"
#include "worker/replay/progress.h"
#include "worker/source/connection.h"

namespace cdc::replay {

class LagMonitor {
 public:
  LagMonitor(Health& health, const Progress& progress) : health_(health), progress_(progress) {}

  void note_event(bool is_heartbeat) {
    has_had_events_ = has_new_events_ = true;
    last_was_heartbeat_ = is_heartbeat;
  }
  // The server sends a heartbeat only when it has nothing else to send.
  bool source_is_idle() const { return last_was_heartbeat_; }

  // After a commit. `is_drained` says that the stream's queue was empty.
  void report(bool is_drained);

  // The lag in bytes takes a query, so it is measured only while the worker is behind, and once a second.
  bool is_measurement_due() const;
  void measure_bytes(source::Connection& connection);

 private:
  Health& health_;
  const Progress& progress_;
  bool has_had_events_ = false;
  bool has_new_events_ = false;  // since the last report
  bool last_was_heartbeat_ = false;
  Progress::Clock::time_point measured_when_{};
};

}  // namespace cdc::replay
