// Reads and writes one ordinary table that holds rows of a target: the target itself, or a leaf partition. It does what
// ModifyTable would: generated columns, constraints, indexes and triggers, all as this table's owner. The table must be
// open with RowExclusiveLock. README.md lists the steps, and the rules for command IDs.
#pragma once

#include <cassert>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/store/change.h"
#include "worker/store/digest_index.h"
#include "worker/store/index_entries.h"
#include "worker/store/index_probe.h"
#include "worker/store/index_walk.h"
#include "worker/store/target_info.h"

struct EPQState;
struct EState;
struct ResultRelInfo;

namespace cdc::store {

// All attributes of a row, numbered as in the target itself. A partition may number them otherwise.
struct RowValues {
  Datum* values = nullptr;
  bool* nulls = nullptr;
};

// For each attribute of `member`, its index in a RowValues of `root`, or -1 if it is dropped.
std::vector<int> map_attributes(Relation root, Relation member);
void load_slot(TupleTableSlot* slot, std::span<const int> attributes, const RowValues& tuple);

// What the tables of one store share.
struct StoreContext {
  const TargetInfo& target;
  const Change*& current_change;
  Oid role = 0;  // the current role at every call into the store
  MemoryContext memory = nullptr;
  Relation root = nullptr;
  SnapshotData* snapshot = nullptr;
};

// Runs pg::call(body) as a table's owner. A partition may have a different owner than its parent, and its triggers and
// index expressions must not run with the rights of the parent's owner.
template <typename F>
auto with_role(const StoreContext& context, Oid owner, F body) {
  assert(pg::current_role() == context.role);
  std::optional<pg::AsRole> role;
  if (owner != context.role) role.emplace(owner);
  return pg::call(body);
}

class RelationWriter {
 public:
  using Tid = std::uint64_t;  // block number << 16 | offset; 0 is none

  RelationWriter(const StoreContext& context, Relation relation);

  // Each of these makes the row that it finds the current one, which read(), update() and remove() act on.
  bool find(const values::Row& row);                                               // by the target's key
  bool find_unique(std::span<const std::size_t> entries, const values::Row& row);  // needs a unique index
  bool fetch(Tid tid);
  // Both go on while `visit` returns true, and may also visit rows that were not asked for.
  bool scan(const values::Row& shard, SnapshotData* snapshot, const std::function<bool()>& visit);
  void scan_equal(const RowValues& tuple, const std::function<bool()>& visit);
  bool can_scan_equal();

  void read(const RowValues& out) const;
  Tid tid() const { return tid_of(current_); }

  // kChanged and kGone report a concurrent update or delete, and nothing was written. After kChanged the row's newest
  // version is locked and is the current one.
  enum class Outcome { kDone, kChanged, kGone };
  void insert(const RowValues& tuple);  // buffered until write_inserts(), unless there are triggers
  void write_inserts();
  Outcome update(const RowValues& tuple);
  Outcome remove();
  Tid last_written();  // of the last insert or update

  void write_pending();  // the buffered inserts and index entries
  void next_command();
  void close();

 private:
  // An IndexProbe, and which entries of a Row it searches by.
  struct Finder {
    Relation index;
    IndexProbe probe;
    std::vector<std::size_t> entries;  // for each column of the probe
    std::vector<IndexColumn> columns;
    bool has_digest = false;
    void set_key(const values::Row& row);
  };
  std::int16_t attribute_of(std::size_t entry) const;
  std::span<const Relation> indexes() const;
  std::optional<Finder> make_finder(std::span<const std::size_t> entries, Partial partial, SnapshotData* snapshot);
  static Tid tid_of(const TupleTableSlot* slot);

  bool runs_as_owner() const;  // for assertions

  template <typename F>
  auto as_owner(F body) {
    return with_role(context_, owner_, body);
  }

  // These raise, so they are called within pg::call.
  void open_executor();
  ResultRelInfo* open_result(Relation relation, unsigned range_table_index);
  void open_triggers();
  void complete_and_check();
  void keep_toasted_values();
  void note_indexed(TupleTableSlot* row, TupleTableSlot* old);
  Outcome lock_current();
  void write_under_triggers(int command);

  // Writes `next_`, or deletes `current_`, and runs the triggers.
  void fire(int command);
  void fire_as_statement(int command);

  const StoreContext& context_;
  Relation relation_;
  Oid owner_;
  std::vector<int> attributes_;
  bool has_triggers_;
  EState* executor_ = nullptr;
  ResultRelInfo* result_ = nullptr;
  ResultRelInfo* for_inserts_ = nullptr;     // set only with triggers
  ResultRelInfo* for_statements_ = nullptr;  // the target itself, if its triggers have transition tables
  EPQState* recheck_ = nullptr;
  TupleTableSlot* current_ = nullptr;
  TupleTableSlot* next_ = nullptr;    // the row to be written, as values
  TupleTableSlot* formed_ = nullptr;  // and as a tuple
  bool may_update_ = false;
  bool may_delete_ = false;
  std::optional<Tid> last_written_ = 0;  // nullopt while that row is a buffered insert

  std::optional<Finder> by_key_;
  std::optional<IndexWalk> walk_;
  std::vector<Datum> key_;
  std::map<const std::size_t*, std::optional<Finder>> by_unique_;
  std::optional<IndexProbe> by_hash_;
  std::optional<int> hash_index_;

  std::vector<TupleTableSlot*> insert_slots_;
  std::vector<const Change*> waiting_;  // one for each slot in use
  std::size_t waiting_bytes_ = 0;
  bool ends_with_large_row_ = false;

  std::size_t rows_indexed_ = 0;
  IndexEntries entries_;
};

}  // namespace cdc::store
