// Transactions, subtransactions and memory contexts.
#include "worker/pg/transaction.h"

#include "worker/pg/error.h"
#include "worker/pg/process.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/xact.h>
#include <replication/syncrep.h>
#include <utils/catcache.h>
#include <utils/guc.h>
#include <utils/memutils.h>
#include <utils/resowner.h>
#include <utils/snapmgr.h>
}

namespace cdc::pg {

void begin() {
  process_pending_work();
  call([] {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
  });
}

void commit() {
  call([] {
    // A commit that a crash loses takes its position with it, and is applied again. Only those who keep synchronous
    // standbys have asked for more.
    if (SyncRepStandbyNames == nullptr || *SyncRepStandbyNames == '\0') {
      set_config_option("synchronous_commit", "off", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
    }
    while (ActiveSnapshotSet()) PopActiveSnapshot();
    CommitTransactionCommand();
  });
  limit_catalog_caches();
  report_statistics();
}

void rollback() {
  if (!in_transaction()) return;
  call([] { AbortOutOfAnyTransaction(); });
  report_statistics();
}

bool in_transaction() { return IsTransactionOrTransactionBlock(); }

void subtransaction(const std::function<void()>& body) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto return_to_caller = [&] {
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
  };
  call([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(memory);
  try {
    body();
    call([] { ReleaseCurrentSubTransaction(); });
  } catch (...) {
    call([] { RollbackAndReleaseCurrentSubTransaction(); });
    return_to_caller();
    throw;
  }
  return_to_caller();
}

void limit_catalog_caches() {
  static std::size_t allowed = std::size_t{4} << 20;
  const std::size_t allocated = MemoryContextMemAllocated(CacheMemoryContext, false);
  if (allocated <= allowed) return;
  allowed = allocated;
  call([] { ResetCatalogCaches(); });
}

Memory::Memory(const char* name, Use use)
    : context_(call([&] {
        if (use == Use::kQueue) return GenerationContextCreate(TopMemoryContext, name, ALLOCSET_DEFAULT_SIZES);
        if (use == Use::kLittle) return AllocSetContextCreateInternal(TopMemoryContext, name, ALLOCSET_SMALL_SIZES);
        return AllocSetContextCreateInternal(TopMemoryContext, name, ALLOCSET_DEFAULT_SIZES);
      })) {}

Memory::~Memory() {
  // An error may have left it current.
  for (MemoryContext current = CurrentMemoryContext; current != nullptr; current = current->parent) {
    if (current == context_) MemoryContextSwitchTo(IsTransactionState() ? CurTransactionContext : TopMemoryContext);
  }
  MemoryContextDelete(context_);
}

void Memory::reset() { MemoryContextReset(context_); }

std::size_t Memory::size() const { return MemoryContextMemAllocated(context_, true); }

InMemory::InMemory(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}

InMemory::~InMemory() { MemoryContextSwitchTo(previous_); }

}  // namespace cdc::pg
