// A remembered page may have been split or deleted since, so it is used only if it proves, under its lock, that the key
// belongs to it: it is live, the key is not above its high key, and one of its own items is below the key. A child that
// was just read from the parent needs no such item, since a page's lower bound never rises. In all other cases the
// search starts at the root. The active snapshot keeps deleted pages from being reused.
#include "worker/store/leaf_cursor.h"

#include <cassert>
#include <utility>

#include "worker/store/prefetch.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/nbtree.h>
#include <access/nbtxlog.h>
#include <access/xloginsert.h>
#include <storage/predicate.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

#include "worker/pg/compat_executor.h"

namespace cdc::store {
namespace {

// Well below BTMaxItemSize, so that nbtree is the one to refuse an entry that is too large.
constexpr std::size_t kLargestPlainEntry = BLCKSZ / 4;
// A binary search of a page that is not in the processor's cache waits for memory at each step. Fetching what the next
// three steps may read makes that one wait.
constexpr int kStepsAhead = 3;
// After a leaf that took so many entries, the next is fetched whole.
constexpr int kDenseRun = 6;
// So many items from where the last search ended are tried before the next halves, as long as that pays.
constexpr int kNearbyItems = 3;
constexpr int kLeapsToGiveUp = 2;

void prefetch_steps(Page page, int low, int high) {
  for (int part = 1; part < 1 << kStepsAhead; ++part) {
    __builtin_prefetch(PageGetItem(page, PageGetItemId(page, low + (((high - low) * part) >> kStepsAhead))));
  }
}

void add_and_log(Relation index, Buffer buffer, OffsetNumber offset, IndexTuple entry) {
  Page page = BufferGetPage(buffer);
  auto* bytes = reinterpret_cast<char*>(entry);
  START_CRIT_SECTION();
  const OffsetNumber added = PageAddItem(page, bytes, IndexTupleSize(entry), offset, false, false);
  if (added != offset) elog(PANIC, "could not add an entry to index \"%s\"", RelationGetRelationName(index));
  MarkBufferDirty(buffer);
  if (RelationNeedsWAL(index)) {
    xl_btree_insert record{offset};
    XLogBeginInsert();
    XLogRegisterData(reinterpret_cast<char*>(&record), SizeOfBtreeInsert);
    XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
    XLogRegisterBufData(0, bytes, IndexTupleSize(entry));
    const XLogRecPtr end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
    PageSetLSN(page, end);
  }
  END_CRIT_SECTION();
}

}  // namespace

// A binary search of a locked page. The default is no place, and holds no lock.
struct LeafCursor::Place {
  Place() = default;
  explicit Place(Buffer locked) : buffer(locked), offset(first_item()), end(last_item() + 1) {}

  explicit operator bool() const { return BufferIsValid(buffer); }
  Page page() const { return BufferGetPage(buffer); }
  BTPageOpaque header() const { return BTPageGetOpaque(page()); }
  bool is_settled() const { return !P_IGNORE(header()) && !P_INCOMPLETE_SPLIT(header()); }
  int first_item() const { return P_FIRSTDATAKEY(header()); }
  int last_item() const { return PageGetMaxOffsetNumber(page()); }

  void narrow(Relation index, BTScanInsert key, int probe) {
    if (probe < offset || probe >= end) return;
    const int order = _bt_compare(index, key, page(), probe);
    has_equal |= order == 0;
    if (order > 0) {
      offset = probe + 1;
    } else {
      end = probe;
    }
  }
  void halve(Relation index, BTScanInsert key) { narrow(index, key, (offset + end) / 2); }

  Place release(Relation index) const {
    _bt_relbuf(index, buffer);
    return {};
  }

  Buffer buffer = InvalidBuffer;
  // The first item that is not below the key is in this range. They are equal once the search has ended.
  int offset = 0;
  int end = 0;
  // With a TID in the key, that is a posting list whose range has it. Without, it is a duplicate, or a high key that
  // says that the next page may have one.
  bool has_equal = false;
};

void LeafCursor::Finger::move_to(std::uint32_t new_block, int new_offset) {
  const bool is_same_block = new_block == block;
  if (is_same_block) leaps = new_offset >= offset && new_offset < offset + kNearbyItems ? 0 : leaps + 1;
  run = is_same_block ? run + 1 : 1;
  block = new_block;
  offset = new_offset;
}

void LeafCursor::set_key(IndexTuple entry, Key key) {
  if (key_ == nullptr) {
    MemoryContext previous = MemoryContextSwitchTo(memory_);
    key_ = _bt_mkscankey(index_, entry);
    MemoryContextSwitchTo(previous);
  }
  for (int i = 0; i < key_->keysz; ++i) {
    ScanKeyData& column = key_->scankeys[i];
    bool is_null = false;
    column.sk_argument = index_getattr(entry, i + 1, RelationGetDescr(index_), &is_null);
    column.sk_flags = is_null ? column.sk_flags | SK_ISNULL : column.sk_flags & ~SK_ISNULL;
  }
  // Without its TID, the key leads to the first leaf that can hold it. All who insert a unique key must lock that one:
  // a check that another writer has under way could else miss the entry, and then find the old version deleted.
  key_->scantid = key == Key::kNotUnique ? &entry->t_tid : nullptr;
}

int LeafCursor::compare_to_high_key(const Place& place) const {
  return P_RIGHTMOST(place.header()) ? -1 : _bt_compare(index_, key_, place.page(), P_HIKEY);
}

LeafCursor::Place LeafCursor::search_again(const Finger& finger, int lock) const {
  if (finger.block == kNoBlock) return {};
  Place place(_bt_getbuf(index_, finger.block, lock));
  const int to_high_key = place.is_settled() ? compare_to_high_key(place) : 1;
  if (to_high_key > 0) return place.release(index_);
  place.has_equal = to_high_key == 0;
  const int nearby = finger.leaps < kLeapsToGiveUp ? kNearbyItems : 1;
  for (int step = 0; step < nearby; ++step) place.narrow(index_, key_, finger.offset + step);
  while (place.offset < place.end) place.halve(index_, key_);
  return place;
}

// For a leaf that a downlink has just led to. Its high key matters only if all its items are below the key.
LeafCursor::Place LeafCursor::search_leaf(Buffer buffer) const {
  if (leaf_.run >= kDenseRun) prefetch(BufferGetPage(buffer), BLCKSZ);
  Place place(buffer);
  if (!place.is_settled()) return place.release(index_);
  for (int step = 0; place.offset < place.end; ++step) {
    if (step % kStepsAhead == 0) prefetch_steps(place.page(), place.offset, place.end);
    place.halve(index_, key_);
  }
  const int to_high_key = place.offset > place.last_item() ? compare_to_high_key(place) : -1;
  place.has_equal |= to_high_key == 0;
  return to_high_key > 0 ? place.release(index_) : place;
}

LeafCursor::Place LeafCursor::in_last_leaf() const {
  const Place place = search_again(leaf_, BT_WRITE);
  return place && place.offset == place.first_item() ? place.release(index_) : place;
}

LeafCursor::Place LeafCursor::below_last_parent() {
  const Place above = search_again(parent_, BT_READ);
  if (!above) return {};
  assert(above.header()->btpo_level == 1);
  // The first downlink has no key, and so proves nothing.
  const int link = above.offset - 1;
  if (link == above.first_item() && !P_LEFTMOST(above.header())) return above.release(index_);
  parent_.move_to(parent_.block, above.offset);
  Page page = above.page();
  const BlockNumber child =
      BTreeTupleGetDownLink(reinterpret_cast<IndexTuple>(PageGetItem(page, PageGetItemId(page, link))));
  above.release(index_);
  return search_leaf(_bt_getbuf(index_, child, BT_WRITE));
}

LeafCursor::Place LeafCursor::from_root() {
  Buffer buffer = InvalidBuffer;
  BTStack path = pg::compat::descend_to_write(table_, index_, key_, &buffer);
  if (path != nullptr) parent_.move_to(path->bts_blkno, path->bts_offset + 1);
  _bt_freestack(path);
  return search_leaf(buffer);
}

// Goes on from the first entry of a unique key to the place of this TID.
LeafCursor::Place LeafCursor::among_versions(Place place, IndexTuple entry) {
  if (compare_to_high_key(place) == 0) return place.release(index_);
  key_->scantid = &entry->t_tid;
  place.end = place.last_item() + 1;
  place.has_equal = false;
  for (int step = 0; step < kNearbyItems; ++step) place.narrow(index_, key_, place.offset);
  while (place.offset < place.end) place.halve(index_, key_);
  return place;
}

LeafCursor::Outcome LeafCursor::insert(IndexTuple entry, Key key) {
  assert(ActiveSnapshotSet() && ItemPointerIsValid(&entry->t_tid));
  if (IndexTupleSize(entry) > kLargestPlainEntry) return Outcome::kUnsuitable;
  set_key(entry, key);
  // An index that pg_upgrade has kept from before PostgreSQL 12 does not order equal keys by TID.
  if (!key_->heapkeyspace) return Outcome::kUnsuitable;
  Place place = in_last_leaf();
  if (!place) place = below_last_parent();
  if (!place) place = from_root();
  if (place && key == Key::kKeptUnique) place = among_versions(place, entry);
  if (!place) return Outcome::kUnsuitable;

  assert(P_ISLEAF(place.header()));
  leaf_.move_to(BufferGetBlockNumber(place.buffer), place.offset);
  Outcome outcome = Outcome::kInserted;
  if (PageGetFreeSpace(place.page()) < MAXALIGN(IndexTupleSize(entry))) {
    outcome = std::exchange(full_leaf_, leaf_.block) == leaf_.block ? Outcome::kLeafStillFull : Outcome::kLeafFull;
  } else if (place.has_equal) {
    outcome = Outcome::kUnsuitable;
  } else {
    CheckForSerializableConflictIn(index_, nullptr, leaf_.block);
    add_and_log(index_, place.buffer, place.offset, entry);
  }
  place.release(index_);
  return outcome;
}

}  // namespace cdc::store
