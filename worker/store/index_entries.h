// Writes the entries of a table's plain B-trees in the executor's place, through a LeafCursor for each.
//
// Those of a non-unique index are deferred, and written roughly in its order. Row by row, each would go to a random
// leaf. Nothing can tell that an entry is late as long as no snapshot sees its row. So write() must run before the
// command counter advances, and the table must have no triggers.
//
// Those of a unique index are written at once, since later checks must find them. The functions raise, and run as the
// table's owner.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "worker/pg/types.h"
#include "worker/store/change.h"
#include "worker/store/leaf_cursor.h"

struct EState;
struct IndexInfo;
struct ResultRelInfo;
struct TupleTableSlot;

namespace cdc::store {

class IndexEntries {
 public:
  // From now on the executor leaves those indexes alone. `current_change` is what an error is attributed to.
  void take_over(ResultRelInfo* table, EState* executor, const Change*& current_change);

  // For a row that has been written and needs index entries. `old` is the version that it replaces, or null.
  void add(TupleTableSlot* row, TupleTableSlot* old);
  void write();

 private:
  struct Entry {
    std::uint64_t order;  // the first bytes of the key
    // Change::group. A history's key is jsonb, whose first bytes tell nothing, and the batch has ranked it already.
    std::uint32_t rank;
    std::uint32_t arrival : 31;
    std::uint32_t is_unchanged : 1;
    IndexTupleData* tuple;
    const Change* change;
  };
  struct Index {
    Relation relation;
    IndexInfo* info;
    LeafCursor cursor;
    std::vector<Entry> deferred;
  };

  void insert(Index& index, IndexTupleData* tuple, bool is_unchanged);

  ResultRelInfo* table_ = nullptr;
  EState* executor_ = nullptr;
  const Change** current_change_ = nullptr;
  MemoryContext memory_ = nullptr;
  std::vector<Index> indexes_;
};

}  // namespace cdc::store
