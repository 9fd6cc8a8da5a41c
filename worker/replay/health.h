// What the worker tells users about itself: its state, its lag and its last error. It outlasts connections, so an error
// stays in view until the worker has got past whatever caused it, and not only until the next attempt begins.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "worker/binlog/position.h"
#include "worker/catalog/status.h"

namespace cdc::replay {

// What the worker was doing, should it fail.
struct Attempt {
  binlog::Position position;  // the end of the last transaction that it has begun to apply
  bool is_syncing = false;
};

class Health {
 public:
  void configure(std::int64_t version);  // a new version starts afresh
  void pause(const std::string& reason);
  // Returns how long to wait before the next attempt.
  std::chrono::milliseconds fail(shmem::State state, const std::string& error, const Attempt& attempt);
  const std::string& last_error() const { return status_.last_error; }

  // The stream works, and all up to `committed` is in the targets.
  void advance(const binlog::Position& committed);
  void sync_advances();
  // Shows, as the last error of a source that streams, trouble that does not stop the stream. Empty for none.
  void set_warning(const std::string& warning);
  void set_behind(TimestampTz oldest_unapplied);
  void set_caught_up();
  void set_lag_bytes(std::int64_t bytes);
  bool is_caught_up() const { return status_.caught_up; }

 private:
  void lose_touch();
  void recover();

  shmem::Status status_;
  std::optional<Attempt> failed_;
  std::chrono::milliseconds delay_{0};
};

}  // namespace cdc::replay
