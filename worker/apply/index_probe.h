// Finding rows by the leading columns of a B-tree index, with one scan that is reused for every look-up.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/pg/types.h"

struct IndexScanDescData;
struct ScanKeyData;
struct SnapshotData;
struct TupleTableSlot;

namespace cdc::apply {

enum class Partial { kRefuse, kAccept };
// A B-tree index that starts with these attributes in any order, and of those a unique one on just them. Or null.
Relation pick_index(std::span<const Relation> indexes, std::span<const std::int16_t> attributes, Partial partial);
bool is_unique_on(Relation index, std::size_t leading_columns);

class IndexProbe {
 public:
  // `memory` must last until close(). After an error, the transaction's abort closes the scan.
  IndexProbe(Relation table, Relation index, std::size_t columns, SnapshotData* snapshot, MemoryContext memory);

  void set(std::size_t column, Datum value, bool is_null);
  bool first(TupleTableSlot* row);  // the first row that has the values set
  bool next(TupleTableSlot* row);

  // Notes the index's last entry among those that share the first `fixed` of the values set. From then on, first()
  // answers for greater values without a look. It holds until the snapshot sees more rows.
  void note_last_entry(std::size_t fixed);
  void forget_last_entry() { knows_last_ = false; }

  void close();

 private:
  bool is_past_last_entry() const;

  Relation table_;
  Relation index_;
  int columns_;
  SnapshotData* snapshot_;
  MemoryContext memory_;
  ScanKeyData* keys_ = nullptr;
  IndexScanDescData* scan_ = nullptr;
  bool knows_last_ = false;
  std::vector<Datum> last_;  // empty if there is no entry at all
};

}  // namespace cdc::apply
