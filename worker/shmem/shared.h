// The layout of the extension's shared memory, for worker_status.cpp and slots.cpp alone. One lock covers it all.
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
  bool reserved = false;       // by a transaction that has not ended
  std::uint64_t requests = 0;  // grows whenever a worker is wanted, so that one that is leaving does not miss it
  TimestampTz start_after = 0;
  std::uint32_t server_id = 0;  // as its worker last read it
  int pid = 0;
  Latch* latch = nullptr;
  std::atomic<bool> changed = false;  // the worker reads it without the lock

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
  Oid last_scanned = 0;
  bool all_scanned = false;
};

inline Header* header = nullptr;  // null unless the library was preloaded
inline std::span<WorkerSlot> slots;
inline WorkerSlot* own_slot = nullptr;  // in a worker

// Nothing that can raise may run under it.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

WorkerSlot* find_slot(Oid database, SourceId source);
void store_error(WorkerSlot& slot, std::string_view error);

}  // namespace cdc::shmem::shared
