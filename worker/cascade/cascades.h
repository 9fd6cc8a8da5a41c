// InnoDB's ON DELETE and ON UPDATE actions, which have no row events. They are worked out here, row by row and in the
// parent's transaction, and then take the same way to the targets as any other change.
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
           sync::Scheduler& scheduler, KeyRaces& races, std::function<source::Connection&()> connection);

  // Before a parent row's own change is delivered: its old row, with the referenced columns that a partial image has
  // left out, as far as the parent's lookup can tell them.
  values::Row complete(dispatch::Table& parent, const values::Row& before, const values::Row* after);
  // The parents for which it could not, since they have no lookup.
  const std::set<schema::TableName>& lacking_lookups() const { return lacking_lookups_; }

  // After a parent row's own change has been delivered; no `after` for a delete. It may relieve the Applier, so the
  // rows are of no use afterwards.
  void follow(dispatch::Table& parent, const values::Row& before, const values::Row* after,
              const values::ChangeSource& origin, const binlog::Position& position);

  // For changes to a parent that cannot be followed.
  void repair_children(dispatch::Table& parent, const binlog::Position& position, const std::string& reason);

 private:
  // What one foreign key does about one parent row.
  struct Effect {
    const dispatch::Reference* reference = nullptr;
    ParentKey key;
    bool deletes = false;
    struct Assignment {
      std::size_t column;                // of the child
      std::optional<std::string> image;  // nothing: NULL
    };
    std::vector<Assignment> assignments;
    int depth = 0;
    // The source may have done otherwise, so the rows that it changes, at any depth, are read again.
    bool is_doubtful = false;
    // It has come through a lookup that may have wrong foreign keys, and so may take rows by mistake.
    bool may_be_mistaken = false;
  };

  // `cause` is the effect that changed the parent row, or null if the binlog has the change.
  void follow(dispatch::Table& parent, const values::Row& before, const values::Row* after, const Effect* cause);
  std::optional<Effect> effect_of(const dispatch::Reference& reference, const values::Row& before,
                                  const values::Row* after, const Effect* cause);
  std::optional<bool> is_redundant(const dispatch::Table& table);
  Moment moment() const;
  void note_use(dispatch::ActiveMapping& lookup);
  void carry_out(Effect effect);
  void change_child(const Effect& effect, const values::Row& child);
  void mark_for_refetch(dispatch::Table& table, const values::Row& row);
  void allow_for_unknown_rows(dispatch::Table& child);
  void read_moved_rows(const Effect& effect);

  const catalog::Source& source_;
  dispatch::RepairQueue& repairs_;
  dispatch::Dispatcher& dispatcher_;
  sync::Scheduler& scheduler_;
  KeyRaces& races_;
  std::function<source::Connection&()> connection_;
  std::unordered_map<const dispatch::Reference*, std::unique_ptr<Lookup>> lookups_;
  std::unordered_map<const dispatch::Table*, std::unique_ptr<Lookup>> lookups_by_key_;
  std::unordered_map<const dispatch::Table*, std::optional<bool>> redundant_;  // by has_redundant_rows
  std::set<schema::TableName> lacking_lookups_;
  std::weak_ptr<sync::BufferedChunk> last_hold_;
  // Of the change that is being followed.
  values::ChangeSource origin_;
  const binlog::Position* position_ = nullptr;
};

}  // namespace cdc::cascade
