// Which sources are to have a worker. Each has a status slot in shared memory: the launcher starts a worker for every
// slot that lacks one, and a worker that finds its source gone frees the slot.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "worker/pg/error.h"
#include "worker/pg/types.h"

namespace cdc::shmem {

using SourceId = int;  // as in the catalog

struct WorkerId {
  Oid database = 0;
  SourceId source = 0;
  bool operator==(const WorkerId&) const = default;
};

void request_shared_memory();  // while the library is preloaded
bool is_preloaded();

pg::Error not_preloaded();
pg::Error no_status_slot();
pg::Error no_worker_slot();

enum class Taken { kNew, kExisting, kNoneFree };
// The worker of a slot that is `reserved` waits for settle_slot. A new one is the caller's to start.
Taken take_slot(WorkerId id, bool reserved);
void settle_slot(WorkerId id);  // also tells the worker of a change
void free_slot(WorkerId id);    // unless it has a worker
void signal_workers(std::optional<Oid> database);
void terminate_workers(Oid database);
bool is_server_id_of_another_database(std::uint32_t server_id);

// For the launcher.
void become_launcher();
struct Due {
  std::vector<WorkerId> workers;  // they count as started for a while
  std::optional<TimestampTz> next;
};
Due take_due_workers();
void postpone_worker(WorkerId id, const pg::Error* cause);
void note_scanned(Oid database);
bool take_scanned(Oid database);
void note_all_scanned();

// For a worker.
bool claim_slot(WorkerId id);  // false if the slot is gone or has a worker; the claim ends with the process
void note_server_id(std::uint32_t server_id);
bool slot_is_reserved();
std::uint64_t slot_requests();
bool give_up_slot(std::uint64_t requests);  // false if there have been more requests since

}  // namespace cdc::shmem
