// The layout of the extension's shared memory; only this folder may include it. One LWLock protects all of it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "worker/shmem/worker_status.h"

struct Latch;
struct LWLock;

namespace cdc::shmem::shared {

struct WorkerSlot {
  Oid database = 0;  // 0: free
  SourceId source = 0;
  bool reserved = false;  // by a transaction that adds or resumes the source, and has not ended
  // counts requests for a worker, so that one that is exiting does not miss a new request
  std::uint64_t requests = 0;
  TimestampTz start_after = 0;  // the launcher starts no worker before this
  std::uint32_t server_id = 0;  // as its worker last read it
  int pid = 0;
  Latch* latch = nullptr;
  std::atomic<bool> changed = false;  // the configuration has changed; the worker reads this without the lock

  // The worker's published Status.
  State state = State::kStarting;
  std::int64_t version = 0;
  std::array<char, 4096> last_error{};
  TimestampTz current_as_of = 0;
  bool caught_up = false;
  std::optional<std::int64_t> lag_bytes;
};

struct Header {
  LWLock* lock = nullptr;
  Latch* launcher = nullptr;
  Oid last_scanned = 0;  // the database whose scanner has just succeeded
  bool all_scanned = false;
};

inline Header* header = nullptr;  // null unless the library was preloaded
inline std::span<WorkerSlot> slots;
inline WorkerSlot* own_slot = nullptr;  // in a worker

// Holds the LWLock exclusively. Nothing that can ereport(ERROR) may run under it.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

// These need the lock.
WorkerSlot* find_slot(Oid database, SourceId source);
void store_error(WorkerSlot& slot, std::string_view error);

}  // namespace cdc::shmem::shared
