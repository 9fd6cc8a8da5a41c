// Finds rows for ascending keys that lie close together in a B-tree, or past its end, by stepping along its leaves: a
// descent for each key would cost several times as much. Where keys turn out to be far apart, it tries less and less.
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

  // Whether a row has these values, none of them NULL, in the index's leading columns. Nothing if it does not know, and
  // the key must be looked up. The values must last until close().
  std::optional<bool> find(std::span<const Datum> key, TupleTableSlot* row);
  void stop();  // the snapshot now sees more rows
  void close();

 private:
  // These raise, so they are called within pg::call.
  void start(std::span<const Datum> key);
  std::optional<bool> step_to(std::span<const Datum> key, TupleTableSlot* row);
  int compare(std::size_t column, Datum a, Datum b) const;
  int compare_entry(std::span<const Datum> key) const;
  bool ascends_to(std::span<const Datum> key) const;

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
  int answered_ = 0;  // by this walk
  int pause_;         // keys between two walks
  int declined_ = 0;  // since the last one
};

}  // namespace cdc::store
