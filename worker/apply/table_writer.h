// Writes one mapping's changes to its target. It turns each source row into a target row and queues the change in the
// mapping's Batch. All functions need a transaction, and throw a TargetError for what the target refuses.
//
// Rows must be allocated in Applier::memory(). "Live" rows are those of this mapping (one shard of a route) that are
// not marked as deleted.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "worker/catalog/mappings.h"
#include "worker/values/row.h"

namespace cdc::apply {

class Applier;
class Batch;

class TableWriter {
 public:
  TableWriter(Applier& applier, const catalog::Mapping& mapping, const schema::Table& table);
  ~TableWriter();

  // Changes from the binlog, which are counted. Images may be partial, but `before` has the key, or with no key all
  // columns. A full `after` upserts. The caller has filled what an insert or update leaves out, where it could: from
  // constant defaults, and from `before`. A key change is a delete and an insert.
  void insert(const values::Row& after, const values::ChangeSource& change_source);
  void update(const values::Row& before, const values::Row& after, const values::ChangeSource& change_source);
  void remove(const values::Row& before, const values::ChangeSource& change_source);
  // For TRUNCATE: applies on_delete to every live row, in bounded memory.
  void remove_all(const values::ChangeSource& change_source);

  // The rest is for copy and resync, and counts only replaced values. A row's identity is bytes, the same in every
  // process: its key in the target, or with no key the whole target row.

  // Appends the identity to `out`. False if the key is partial or, with no key, the row is partial or filtered out.
  bool identify(const values::Row& row, std::string& out);
  // The same for the row's key in the source, which tells apart two rows that the target would take as one.
  bool identify_in_source(const values::Row& row, std::string& out);
  // With a key: upserts the full row, writing only if it differs or is marked. If it is filtered out, it is removed.
  void put(const values::Row& row, const values::ChangeSource& change_source);
  // With no key: inserts one more such row.
  void add_identity(std::string_view identity, const values::ChangeSource& change_source);
  // Applies on_delete to one such live row.
  void remove_identity(std::string_view identity, const values::ChangeSource& change_source);
  void scan(const std::function<void(std::string_view identity)>& live_row);  // flushes first
  bool has_live_rows();                                                       // flushes first
  // How many rows put(), add_identity() and remove_identity() have really written. It is up to date after flush().
  std::uint64_t repairs() const;

  // Writes what waits for this target, also from a route's other shards, so that SQL run afterwards sees it.
  void flush();
  std::size_t waiting() const;    // the changes that have been queued since the last flush
  std::uint64_t flushes() const;  // how many have written something
  bool writes_by_sql();           // see store/sql_store.h

 private:
  std::unique_ptr<Batch> batch_;  // by pointer, so that callers need not include the store's headers
};

}  // namespace cdc::apply
