// Finding rows by the leading columns of a B-tree index, with one scan that is reused for every look-up.
#pragma once

#include <cstdint>
#include <span>

#include "worker/pg/types.h"

struct IndexScanDescData;
struct ScanKeyData;
struct SnapshotData;
struct TupleTableSlot;

namespace cdc::store {

enum class Partial { kRefuse, kAccept };
// A B-tree index that starts with these attributes in any order, and of those a unique one on just them. Or null.
// A column's digest (digest_index.h) counts as the column.
Relation pick_index(std::span<const Relation> indexes, std::span<const std::int16_t> attributes, Partial partial);
bool is_unique_on(Relation index, std::size_t leading_columns);

class IndexProbe {
 public:
  // `memory` must last until close(). After an error, the transaction's abort closes the scan.
  IndexProbe(Relation table, Relation index, std::size_t columns, SnapshotData* snapshot, MemoryContext memory);

  void set(std::size_t column, Datum value, bool is_null);
  bool first(TupleTableSlot* row);  // the first row that has the values set
  bool next(TupleTableSlot* row);

  void close();

 private:
  int columns_;
  MemoryContext memory_;
  ScanKeyData* keys_ = nullptr;
  IndexScanDescData* scan_ = nullptr;
};

}  // namespace cdc::store
