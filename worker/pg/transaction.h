// Transactions of a background worker, subtransactions and memory contexts.
#pragma once

#include <functional>

#include "worker/pg/types.h"

namespace cdc::pg {

void begin();     // READ COMMITTED, with an active snapshot
void commit();    // also reports statistics, so that autovacuum runs
void rollback();  // after an Error too; does nothing outside a transaction
bool in_transaction();

// Runs `body`; if it throws, undoes what it did and throws on, after which the transaction can continue.
void subtransaction(const std::function<void()>& body);

// Empties the catalog caches if they have grown much. Reading a table's definition leaves more in them than its
// relcache entry takes, and PostgreSQL evicts nothing. commit() calls it.
void limit_catalog_caches();

// A context under TopMemoryContext that lives as long as this object.
class Memory {
 public:
  enum class Use {
    kAny,
    kLittle,  // there may be thousands of these
    kQueue,   // much is added, and freed all at once, so sizes are not rounded up for reuse
  };

  // `name` shows in pg_backend_memory_contexts. It is not copied, so it must be a string literal.
  explicit Memory(const char* name, Use use = Use::kAny);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  MemoryContext get() const { return context_; }
  void reset();
  std::size_t size() const;

 private:
  MemoryContext context_;
};

// Makes a context the current one until it is destroyed.
class InMemory {
 public:
  explicit InMemory(MemoryContext context);
  ~InMemory();
  InMemory(const InMemory&) = delete;
  InMemory& operator=(const InMemory&) = delete;

 private:
  MemoryContext previous_;
};

}  // namespace cdc::pg
