// Each change is published to shared memory at once.
#include "worker/replay/health.h"

#include <algorithm>

#include "worker/pg/process.h"
#include "worker/shmem/settings.h"

namespace cdc::replay {
namespace {

constexpr std::chrono::milliseconds kFirstDelay{100};

}  // namespace

void Health::configure(std::int64_t version) {
  if (version == status_.version) return;
  status_.version = version;
  status_.state = shmem::State::kStarting;
  status_.last_error.clear();
  failed_.reset();
  delay_ = {};
  shmem::publish_status(status_);
}

void Health::forget_lag() {
  status_.caught_up = false;
  status_.lag_bytes.reset();
}

void Health::pause(const std::string& reason) {
  if (status_.caught_up) status_.current_as_of = pg::now();
  forget_lag();
  status_.state = shmem::State::kPaused;
  status_.last_error = reason;
  shmem::publish_status(status_);
}

std::chrono::milliseconds Health::fail(shmem::State state, const std::string& error, const Attempt& attempt) {
  if (status_.caught_up) forget_lag();
  status_.state = state;
  status_.last_error = error;
  shmem::publish_status(status_);
  failed_ = attempt;
  delay_ = std::min(std::max(delay_ * 2, kFirstDelay), std::chrono::milliseconds(shmem::settings.max_retry_delay));
  return delay_;
}

void Health::advance(const binlog::Position& committed) {
  if (status_.state == shmem::State::kStreaming) return;
  if (!failed_ || (!failed_->is_syncing && committed >= failed_->position)) recover();
}

void Health::sync_advances() {
  if (failed_ && failed_->is_syncing) recover();
}

void Health::set_warning(const std::string& warning) {
  if (status_.state != shmem::State::kStreaming || status_.last_error == warning) return;
  status_.last_error = warning;
  shmem::publish_status(status_);
}

void Health::recover() {
  failed_.reset();
  delay_ = {};
  status_.state = shmem::State::kStreaming;
  status_.last_error.clear();
  shmem::publish_status(status_);
}

void Health::set_behind(TimestampTz oldest_unapplied) {
  status_.caught_up = false;
  status_.current_as_of = oldest_unapplied;
  shmem::publish_status(status_);
}

void Health::set_caught_up() {
  // After a failover the position of the failed attempt may never come.
  if (failed_) failed_->position = {};
  status_.caught_up = true;
  status_.current_as_of = pg::now();
  status_.lag_bytes = 0;
  shmem::publish_status(status_);
}

void Health::set_lag_bytes(std::int64_t bytes) {
  status_.lag_bytes = bytes;
  shmem::publish_status(status_);
}

}  // namespace cdc::replay
