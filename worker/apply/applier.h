// Writes changes to targets. A Feed takes one mapping's changes; the Applier owns the Feeds, and the batches and
// executor state of their targets. Changes may wait in a batch until flush(), but the result is always that of
// applying them in order.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "worker/catalog/mappings.h"
#include "worker/pg/error.h"
#include "worker/values/row.h"

namespace cdc::apply {

// An error that one mapping's target caused. Its context names the table, and the key and position where known.
struct TargetError : pg::Error {
  TargetError(pg::Error error, catalog::MappingId id) : pg::Error(std::move(error)), mapping(id) {}
  catalog::MappingId mapping;
};

// Rows given to a Feed must be allocated in Applier::memory(), which keeps them for as long as a batch needs them.
// "Live" rows are those of this mapping (one shard of a route) that are not marked.
class Feed {
 public:
  virtual ~Feed() = default;

  // Changes, which are counted. Images may be partial, but `before` has the key, or with no key all columns. A full
  // `after` upserts. The caller has filled what an insert or update leaves out, where it could: from constant defaults,
  // and from `before`. A key change is a delete and an insert.
  virtual void insert(const values::Row& after, const values::ChangeSource& origin) = 0;
  virtual void update(const values::Row& before, const values::Row& after, const values::ChangeSource& origin) = 0;
  virtual void remove(const values::Row& before, const values::ChangeSource& origin) = 0;
  virtual void remove_all(
      const values::ChangeSource& origin) = 0;  // every live row goes to on_delete, in bounded memory

  // For sync, which counts only replaced values. A row's identity is bytes, the same in every process: its key in the
  // target, or with no key the whole target row.
  // Appends the identity to `out`. False if the key is partial or, with no key, the row is partial or filtered out.
  virtual bool identify(const values::Row& row, std::string& out) = 0;
  // The same for the row's key in the source, which tells apart two rows that the target would take as one.
  virtual bool identify_in_source(const values::Row& row, std::string& out) = 0;
  // With a key: upserts the full row, writing only if it differs or is marked; if it is filtered out, it is removed.
  virtual void put(const values::Row& row, const values::ChangeSource& origin) = 0;
  virtual void add_identity(std::string_view identity,
                            const values::ChangeSource& origin) = 0;  // with no key: one more such row
  virtual void remove_identity(std::string_view identity,
                               const values::ChangeSource& origin) = 0;  // one live row goes to on_delete
  virtual void scan(const std::function<void(std::string_view identity)>& live_row) = 0;  // flushes first
  virtual bool has_live_rows() = 0;                                                       // flushes first
  // How many rows put() and the two identity functions have really written. It is up to date after flush().
  virtual std::uint64_t repairs() const = 0;

  // Writes this target's batch, so that SQL run afterwards sees it.
  virtual void flush() = 0;
};

class Applier {
 public:
  // Called, perhaps only at a flush, when a change cannot be applied without reading the row from the source: a partial
  // image for a row that the target lacks, or for a query. `row` is a source row with the (new) key, if there is one.
  // It must not call the Applier.
  using Incomplete = std::function<void(catalog::MappingId mapping, const values::Row& row)>;

  Applier(catalog::Source source, Incomplete incomplete);
  ~Applier();  // touches no database: call end_transaction() or roll back first

  // Cheap, and needs no transaction: the target is locked and opened at its first change in each transaction.
  // The table must outlive the Applier.
  Feed& add_feed(const catalog::Mapping& mapping, const schema::Table& table);

  MemoryContext memory() const;
  // Between rows, when no Row in memory() is in use: if the batches have grown large, flushes and frees them.
  void flush_if_full();
  void flush();
  // Flushes, fires deferred work, stores the counts, closes all targets and frees memory(). Call it before the commit,
  // and before any DDL on a target; more changes may follow in the same transaction.
  void end_transaction();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cdc::apply
