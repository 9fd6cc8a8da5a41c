// Inserts the entries of a table's non-unique B-trees in batches, each index in turn and roughly in its own order, so
// that one descent finds the pages of the last in the caches. Row by row, every entry would go to a random leaf.
//
// Nothing can tell that an entry is late as long as no snapshot sees its row. So write() must run before the command
// counter advances, and the table must have no triggers. The functions raise, and run as the table's owner.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "worker/pg/types.h"
#include "worker/store/change.h"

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
  struct Values;
  struct Entry {
    std::uint64_t order;  // the first bytes of the key
    // Change::group. A history's key is jsonb, whose first bytes tell nothing, and the batch has ranked it already.
    std::uint32_t rank;
    std::uint32_t arrival;
    const Values* values;
  };
  struct Index {
    Relation relation;
    IndexInfo* info;
    std::vector<Entry> entries;
  };

  const Values* copy_values(const Index& index, TupleTableSlot* row, TupleTableSlot* old);

  ResultRelInfo* table_ = nullptr;
  const Change** current_change_ = nullptr;
  MemoryContext memory_ = nullptr;
  std::vector<Index> indexes_;
};

}  // namespace cdc::store
