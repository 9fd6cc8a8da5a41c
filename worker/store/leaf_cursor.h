// Adds entries to a B-tree's leaves without a descent from the root for each. It remembers the last leaf and its
// parent, so it pays where the entries come roughly in the index's order. Any order is correct.
//
// It does only the plain case, an entry that fits its leaf, and logs it as nbtree does. Splits, posting lists, deletion
// and duplicates of a unique key are left to nbtree. It holds no pin or lock between calls. The functions raise.
#pragma once

#include <cstdint>

#include "worker/pg/types.h"

struct BTScanInsertData;
struct IndexTupleData;

namespace cdc::store {

class LeafCursor {
 public:
  // `index` must be open with RowExclusiveLock, and a snapshot must be active, for as long as the cursor is used.
  LeafCursor(Relation table, Relation index, MemoryContext memory) : table_(table), index_(index), memory_(memory) {}

  // kLeafStillFull follows a kLeafFull for the same leaf. Only kInserted has changed the index.
  enum class Outcome { kInserted, kLeafFull, kLeafStillFull, kUnsuitable };
  enum class Key {
    kNotUnique,
    kKeptUnique,  // that of the row's last version; kUnsuitable if its entries may lie on several leaves
    kNewUnique,   // kUnsuitable if the index has it, even for a dead row
  };
  Outcome insert(IndexTupleData* entry, Key key);

 private:
  static constexpr std::uint32_t kNoBlock = 0xFFFFFFFF;
  // Where the last search of one level has ended.
  struct Finger {
    std::uint32_t block = kNoBlock;
    int offset = 0;
    int run = 0;    // searches in a row that ended in this block
    int leaps = 0;  // searches in a row that ended far from the one before
    void move_to(std::uint32_t new_block, int new_offset);
  };
  struct Place;

  void set_key(IndexTupleData* entry, Key key);
  int compare_to_high_key(const Place& place) const;
  Place search_again(const Finger& finger, int lock) const;
  Place search_leaf(int buffer) const;
  Place in_last_leaf() const;
  Place below_last_parent();
  Place from_root();
  Place among_versions(Place place, IndexTupleData* entry);

  Relation table_;
  Relation index_;
  MemoryContext memory_;
  BTScanInsertData* key_ = nullptr;
  Finger leaf_;
  Finger parent_;
  std::uint32_t full_leaf_ = kNoBlock;
};

}  // namespace cdc::store
