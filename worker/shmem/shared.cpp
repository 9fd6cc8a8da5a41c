// Sets up shared memory. After a crash it starts empty, and the launcher looks for sources again.
#include "worker/shmem/shared.h"

#include <algorithm>
#include <cassert>
#include <memory>

#include "worker/shmem/settings.h"
#include "worker/shmem/slots.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <storage/ipc.h>
#include <storage/lwlock.h>
#include <storage/shmem.h>
}

namespace cdc::shmem {
namespace {

constexpr const char* kSegmentName = "mysql_cdc";

shmem_request_hook_type next_request_hook = nullptr;
shmem_startup_hook_type next_startup_hook = nullptr;

static_assert(sizeof(shared::Header) % alignof(shared::WorkerSlot) == 0);
std::size_t memory_size() { return sizeof(shared::Header) + sizeof(shared::WorkerSlot) * settings.max_sources; }

void request_memory() {
  if (next_request_hook != nullptr) next_request_hook();
  RequestAddinShmemSpace(memory_size());
  RequestNamedLWLockTranche(kSegmentName, 1);
}

void start_memory() {
  if (next_startup_hook != nullptr) next_startup_hook();
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  bool found = false;
  shared::header = static_cast<shared::Header*>(ShmemInitStruct(kSegmentName, memory_size(), &found));
  shared::slots = {reinterpret_cast<shared::WorkerSlot*>(shared::header + 1),
                   static_cast<std::size_t>(settings.max_sources)};
  if (!found) {
    std::construct_at(shared::header)->lock = &GetNamedLWLockTranche(kSegmentName)->lock;
    std::uninitialized_default_construct(shared::slots.begin(), shared::slots.end());
  }
  LWLockRelease(AddinShmemInitLock);
}

}  // namespace

void request_shared_memory() {
  next_request_hook = shmem_request_hook;
  shmem_request_hook = request_memory;
  next_startup_hook = shmem_startup_hook;
  shmem_startup_hook = start_memory;
}

shared::Lock::Lock() {
  assert(header != nullptr && !LWLockHeldByMe(header->lock));
  LWLockAcquire(header->lock, LW_EXCLUSIVE);
}

shared::Lock::~Lock() { LWLockRelease(header->lock); }

shared::WorkerSlot* shared::find_slot(Oid database, SourceId source) {
  assert(LWLockHeldByMe(header->lock));
  const auto found = std::find_if(slots.begin(), slots.end(), [&](const WorkerSlot& slot) {
    return slot.database == database && slot.source == source;
  });
  return found != slots.end() ? &*found : nullptr;
}

void shared::store_error(WorkerSlot& slot, std::string_view error) {
  assert(LWLockHeldByMe(header->lock));
  slot.last_error[error.copy(slot.last_error.data(), slot.last_error.size() - 1)] = '\0';
}

}  // namespace cdc::shmem
