// The status that the worker publishes: its state, lag and last error. It outlives sessions, so that an error stays
// visible until the worker has got past its cause, and not only until the next attempt begins.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "worker/binlog/position.h"
#include "worker/catalog/status.h"

namespace cdc::replay {

// What the worker is doing. After an error it tells which point the worker must get past.
struct Attempt {
  binlog::Position position;  // the end of the last transaction that it has begun to apply
  bool has_ddl = false;       // that transaction has
  bool is_syncing = false;
};

class Health {
 public:
  void configure(std::int64_t version);  // a new version of the configuration resets the state to `starting`
  void pause(const std::string& reason);
  // Returns how long to wait before the next attempt.
  std::chrono::milliseconds fail(shmem::State state, const std::string& error, const Attempt& attempt);
  const std::string& last_error() const { return status_.last_error; }

  // Events arrive, and everything up to `committed` is in the targets. This ends an error of the stream before there.
  void advance(const binlog::Position& committed);
  void sync_advances();  // ends an error of a copy or resync
  // Shows a problem that does not stop the stream as the last error. An empty text clears it.
  void set_warning(const std::string& warning);
  void set_behind(TimestampTz oldest_unapplied);
  void set_caught_up();
  void set_lag_bytes(std::int64_t bytes);
  bool is_caught_up() const { return status_.caught_up; }

 private:
  void forget_lag();
  void recover();

  shmem::Status status_;
  std::optional<Attempt> failed_;
  std::chrono::milliseconds delay_{0};
};

}  // namespace cdc::replay
