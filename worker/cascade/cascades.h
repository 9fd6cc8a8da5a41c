// Replays InnoDB's ON DELETE and ON UPDATE actions, which have no row events. They are worked out row by row in the
// parent's transaction, and dispatched like any other change. Whatever cannot be worked out for certain is refetched or
// resynced. README.md has examples.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/cascade/key_races.h"
#include "worker/cascade/lookup.h"
#include "worker/sync/scheduler.h"

namespace cdc::cascade {

class Cascades {
 public:
  Cascades(const catalog::Source& source, dispatch::RepairQueue& repairs, dispatch::Dispatcher& dispatcher,
           sync::Scheduler& scheduler, KeyRaces& races, Spellings& spellings,
           std::function<source::Connection&()> connection);

  // Call it before a parent row's own change is dispatched. Returns its old row, with the referenced columns that a
  // partial image has left out filled in from the parent's lookup, if that can be trusted.
  values::Row complete(dispatch::Table& parent, const values::Row& before, const values::Row* after);
  // The parents for which complete() needed a lookup and found none. plan_lookups creates them.
  const std::set<schema::TableName>& lacking_lookups() const { return lacking_lookups_; }

  // Call it after a parent row's own change has been dispatched; `after` is null for a delete. It may free the
  // Applier's memory, so the rows must not be used afterwards.
  void follow(dispatch::Table& parent, const values::Row& before, const values::Row* after,
              const values::ChangeSource& change_source, const binlog::Position& position);

  // Resyncs the parent's descendants, for a change whose cascades cannot be worked out.
  void repair_children(dispatch::Table& parent, const binlog::Position& position, const std::string& reason);

 private:
  // What one foreign key does about one parent row.
  struct Effect {
    const dispatch::Reference* reference = nullptr;
    ParentKey key;
    bool deletes = false;
    struct Assignment {
      std::size_t column;                // of the child
      std::optional<std::string> image;  // of image_of; nothing for NULL
    };
    std::vector<Assignment> assignments;
    int depth = 0;
    // The source may have done otherwise, so the rows that this changes, at any depth, are refetched.
    bool needs_refetch = false;
    // It has come through a lookup with Damage::kWrongKeys, and so may take rows that the source's cascade did not.
    bool may_be_mistaken = false;

    bool changes_key() const;  // of the child
  };

  // `cause` is the effect that changed the parent row, or null if the binlog has the change.
  void follow(dispatch::Table& parent, const values::Row& before, const values::Row* after, const Effect* cause);
  std::optional<Effect> effect_of(const dispatch::Reference& reference, const values::Row& before,
                                  const values::Row* after, const Effect* cause);
  std::optional<bool> is_redundant(const dispatch::Table& table);
  Moment moment() const;
  void note_use(dispatch::ActiveMapping& lookup);
  void carry_out(Effect effect);
  void change_child(const Effect& effect, const values::Row& child, Lookup& lookup, const Lookup::Search& search);
  void mark_for_refetch(dispatch::Table& table, const values::Row& row);
  void allow_for_unknown_rows(dispatch::Table& child);
  void refetch_moved_rows(const Effect& effect);

  const catalog::Source& source_;
  dispatch::RepairQueue& repairs_;
  dispatch::Dispatcher& dispatcher_;
  sync::Scheduler& scheduler_;
  KeyRaces& races_;
  Spellings& spellings_;
  std::function<source::Connection&()> connection_;
  std::unordered_map<const dispatch::Reference*, std::unique_ptr<Lookup>> lookups_;
  std::unordered_map<const dispatch::Table*, std::unique_ptr<Lookup>> lookups_by_key_;
  std::unordered_map<const dispatch::Table*, std::optional<bool>> redundant_;  // a cache of has_redundant_rows
  std::set<schema::TableName> lacking_lookups_;
  std::weak_ptr<sync::BufferedChunk> last_buffered_;
  // Of the change that is being followed.
  values::ChangeSource change_source_;
  const binlog::Position* position_ = nullptr;
};

}  // namespace cdc::cascade
