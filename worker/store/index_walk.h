// Looks up ascending keys by stepping forward along the leaf pages of a B-tree, like the inner side of a merge join.
// For keys that lie close together, or past the end of the index, that is several times cheaper than a descent from the
// root for each. When the keys turn out to be far apart it gives up, and backs off exponentially before it tries again.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "worker/pg/types.h"

struct IndexScanDescData;
struct ScanKeyData;
struct SnapshotData;
struct TupleTableSlot;

namespace cdc::store {

class IndexWalk {
 public:
  // `memory` must last until close(). After an error, the transaction's abort closes the scan.
  IndexWalk(Relation table, Relation index, std::size_t columns, SnapshotData* snapshot, MemoryContext memory);

  // Whether a row has these values, none of them NULL, in the index's leading columns; if so it is stored in `row`.
  // nullopt means that the walk did not try or gave up: use an IndexProbe. The values must last until close().
  std::optional<bool> find(std::span<const Datum> key, TupleTableSlot* row);
  void stop();  // call it when the snapshot's command ID advances
  void close();

 private:
  // These raise, so they are called within pg::call.
  void start(std::span<const Datum> key);
  std::optional<bool> step_to(std::span<const Datum> key, TupleTableSlot* row);
  int compare(std::size_t column, Datum a, Datum b) const;
  int compare_entry(std::span<const Datum> key) const;
  bool ascends_to(std::span<const Datum> key) const;

  // The scan's position: not started, on an entry that is consumed, on one that is not, or past the last entry.
  enum class At { kNowhere, kUsedEntry, kEntry, kEnd };

  Relation table_;
  Relation index_;
  SnapshotData* snapshot_;
  MemoryContext memory_;
  bool is_possible_;
  ScanKeyData* bounds_ = nullptr;  // one for each column, with its comparison
  IndexScanDescData* scan_ = nullptr;
  At at_ = At::kNowhere;
  std::vector<Datum> previous_;
  int answered_ = 0;  // lookups since start()
  int pause_;         // lookups to decline before the next start()
  int declined_ = 0;  // lookups since stop()
};

}  // namespace cdc::store
