// A slot is taken by add_source, resume or a database scanner, claimed by a worker, and freed by the worker once its
// source is gone. If the worker exits for any other reason the slot stays, and the launcher starts another.
#include "worker/shmem/slots.h"

#include <algorithm>
#include <cassert>
#include <csignal>
#include <memory>
#include <utility>

#include "worker/pg/process.h"
#include "worker/shmem/settings.h"
#include "worker/shmem/shared.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <datatype/timestamp.h>
#include <storage/ipc.h>
#include <storage/latch.h>
}

namespace cdc::shmem {
namespace {

using shared::find_slot;
using shared::header;
using shared::Lock;
using shared::own_slot;
using shared::slots;
using shared::WorkerSlot;

constexpr TimestampTz kRestartDelay = USECS_PER_SEC;
// if a worker is slower, a second one starts and exits at once
constexpr TimestampTz kTimeToStart = 5 * USECS_PER_SEC;

void wake_launcher() {
  if (header->launcher != nullptr) SetLatch(header->launcher);
}

void signal_worker(WorkerSlot& slot) {
  slot.changed = true;
  if (slot.latch != nullptr) SetLatch(slot.latch);
}

// The worker's on_shmem_exit callback.
void leave_slot(int code, Datum /*argument*/) {
  if (own_slot == nullptr) return;
  const Lock lock;
  if (own_slot->caught_up && own_slot->state == State::kStreaming) own_slot->current_as_of = pg::now();
  own_slot->caught_up = false;
  own_slot->version = 0;
  if (code != 0) shared::store_error(*own_slot, "the worker was terminated; the server's log has the cause");
  own_slot->pid = 0;
  own_slot->latch = nullptr;
  own_slot->start_after = pg::now() + kRestartDelay;
  own_slot = nullptr;
  wake_launcher();
}

}  // namespace

bool is_preloaded() { return header != nullptr; }

pg::Error not_preloaded() {
  return {ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "mysql_cdc is not in shared_preload_libraries",
          "Its workers are started with the server.",
          "Add mysql_cdc to shared_preload_libraries in postgresql.conf, and restart PostgreSQL."};
}

pg::Error no_status_slot() {
  return {ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, "no status slot is free for this source",
          "The cluster has room for " + std::to_string(settings.max_sources) + " sources.",
          "Raise mysql_cdc.max_sources and restart PostgreSQL, or remove another source and try again."};
}

pg::Error no_worker_slot() {
  return {ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, "no background worker slot is free for this source",
          "Each source takes one of the " + std::to_string(max_worker_processes) +
              " slots, which the launcher, parallel queries and other extensions share.",
          "Raise max_worker_processes, and restart PostgreSQL."};
}

Taken take_slot(WorkerId id, bool reserved) {
  const Lock lock;
  WorkerSlot* slot = find_slot(id.database, id.source);
  const Taken taken = slot != nullptr ? Taken::kExisting : Taken::kNew;
  if (slot == nullptr) {
    slot = find_slot(0, 0);
    if (slot == nullptr) return Taken::kNoneFree;
    slot->database = id.database;
    slot->source = id.source;
    slot->start_after = reserved ? pg::now() + kTimeToStart : 0;
  }
  slot->reserved = slot->reserved || reserved;
  ++slot->requests;
  wake_launcher();
  return taken;
}

void settle_slot(WorkerId id) {
  const Lock lock;
  if (WorkerSlot* slot = find_slot(id.database, id.source)) {
    slot->reserved = false;
    ++slot->requests;
    signal_worker(*slot);
    if (slot->pid == 0) wake_launcher();
  }
}

void free_slot(WorkerId id) {
  const Lock lock;
  if (WorkerSlot* slot = find_slot(id.database, id.source); slot != nullptr && slot->pid == 0) std::construct_at(slot);
}

void signal_workers(std::optional<Oid> database) {
  const Lock lock;
  for (WorkerSlot& slot : slots) {
    if (slot.pid != 0 && slot.database == database.value_or(slot.database)) signal_worker(slot);
  }
}

void terminate_workers(Oid database) {
  // Under the lock no worker can leave, so each process id is still a worker's.
  const Lock lock;
  for (const WorkerSlot& slot : slots) {
    if (slot.pid != 0 && slot.database == database) kill(slot.pid, SIGTERM);
  }
}

bool is_server_id_of_another_database(std::uint32_t server_id) {
  if (!is_preloaded()) return false;
  const Lock lock;
  return std::ranges::any_of(
      slots, [&](const WorkerSlot& slot) { return slot.database != MyDatabaseId && slot.server_id == server_id; });
}

void become_launcher() {
  const pg_on_exit_callback leave = [](int, Datum) {
    const Lock lock;
    header->launcher = nullptr;
  };
  pg::call([&] { on_shmem_exit(leave, 0); });
  const Lock lock;
  header->launcher = MyLatch;
}

Due take_due_workers() {
  Due due;
  const TimestampTz now = pg::now();
  const Lock lock;
  for (WorkerSlot& slot : slots) {
    if (slot.database == 0 || slot.pid != 0) continue;
    if (slot.start_after <= now) {
      due.workers.push_back({slot.database, slot.source});
      slot.start_after = now + kTimeToStart;
    }
    due.next = std::min(slot.start_after, due.next.value_or(slot.start_after));
  }
  return due;
}

void postpone_worker(WorkerId id, const pg::Error* cause) {
  const std::string error = cause != nullptr ? pg::describe(*cause) : "";
  const Lock lock;
  WorkerSlot* slot = find_slot(id.database, id.source);
  if (slot == nullptr || slot->pid != 0) return;
  slot->start_after = pg::now() + kRestartDelay;
  wake_launcher();
  if (cause == nullptr) return;
  slot->state = State::kRetrying;
  slot->version = PG_INT64_MAX;  // so that the error is shown whatever the configuration's version is
  shared::store_error(*slot, error);
}

void note_scanned(Oid database) {
  const Lock lock;
  header->last_scanned = database;
}

bool take_scanned(Oid database) {
  const Lock lock;
  return std::exchange(header->last_scanned, 0) == database;
}

void note_all_scanned() {
  const Lock lock;
  header->all_scanned = true;
}

bool claim_slot(WorkerId id) {
  assert(own_slot == nullptr);
  pg::call([] { on_shmem_exit(leave_slot, 0); });
  const Lock lock;
  WorkerSlot* slot = find_slot(id.database, id.source);
  if (slot == nullptr || slot->pid != 0) return false;
  slot->pid = MyProcPid;
  slot->latch = MyLatch;
  slot->version = 0;
  own_slot = slot;
  return true;
}

void note_server_id(std::uint32_t server_id) {
  assert(own_slot != nullptr);
  const Lock lock;
  own_slot->server_id = server_id;
}

bool slot_is_reserved() {
  assert(own_slot != nullptr);
  const Lock lock;
  return own_slot->reserved;
}

std::uint64_t slot_requests() {
  assert(own_slot != nullptr);
  const Lock lock;
  return own_slot->requests;
}

bool give_up_slot(std::uint64_t requests) {
  assert(own_slot != nullptr);
  const Lock lock;
  if (own_slot->reserved || own_slot->requests != requests) return false;
  std::construct_at(std::exchange(own_slot, nullptr));
  return true;
}

}  // namespace cdc::shmem
