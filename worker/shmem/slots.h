// Which sources should have a worker. Each such source has a slot in shared memory. The launcher starts a worker for
// every slot that has none, and a worker that finds its source gone frees the slot.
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
// Finds or allocates the source's slot. If it is `reserved`, its worker waits for settle_slot() before it reads the
// catalog, and for a new slot the caller must start that worker.
Taken take_slot(WorkerId id, bool reserved);
void settle_slot(WorkerId id);                     // ends the reservation, and signals the worker
void free_slot(WorkerId id);                       // unless it has a worker
void signal_workers(std::optional<Oid> database);  // none: in all databases
void terminate_workers(Oid database);
bool is_server_id_of_another_database(std::uint32_t server_id);

// For the launcher.
void become_launcher();
struct Due {
  std::vector<WorkerId> workers;    // to start now; they are not due again for five seconds
  std::optional<TimestampTz> next;  // when to ask again
};
Due take_due_workers();
void postpone_worker(WorkerId id, const pg::Error* cause);  // a cause is shown as the source's last error
void note_scanned(Oid database);                            // by that database's scanner, when it has succeeded
bool take_scanned(Oid database);                            // whether it did; clears the note
void note_all_scanned();

// For a worker.
bool claim_slot(WorkerId id);  // false if the slot is gone or has a worker; the claim ends with the process
void note_server_id(std::uint32_t server_id);
bool slot_is_reserved();
std::uint64_t slot_requests();
// Frees the slot, unless slot_requests() has changed from that value or the slot is reserved.
bool give_up_slot(std::uint64_t requests);

}  // namespace cdc::shmem
