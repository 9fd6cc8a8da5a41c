// The rows that recent cascades changed are kept in memory only. The catalog has just the time of the last change, so
// an ALTER that overlaps a restart costs a resync.
#include "worker/cascade/key_races.h"

#include <algorithm>

#include "worker/cascade/unseen_keys.h"

namespace cdc::cascade {
namespace {

constexpr std::size_t kMostChangedRows = 20000;
// A commit in the binlog has the time at which its statement began, and the statement may then have waited this many
// seconds for a lock.
constexpr std::int64_t kLongestLockWait = 60;

// Identifies a table together with the types of its key, since a packed key is of no use once the key has changed.
std::size_t hash_with_key(const dispatch::Table& table) {
  std::size_t hash = decode::hash_of_name(table.definition().name.database, table.definition().name.table);
  for (const std::size_t column : table.key) {
    hash = hash * 31 + static_cast<std::size_t>(table.definition().columns[column].type) + 1;
  }
  return hash;
}

// A change on the ALTER's own connection cannot overlap it, since a connection runs one statement at a time.
bool may_overlap(const Moment& change, const Moment& alter_start, std::int64_t slack = 0) {
  return change.second + slack >= alter_start.second &&
         (!change.connection || change.connection != alter_start.connection);
}

}  // namespace

KeyRaces::KeyRaces(catalog::SourceId source, const schema::Dialect& server)
    : source_(source),
      can_race_(server.flavor == schema::Flavor::kMariaDb || server.version < 80000),
      last_rewrites_(decode::kRewrites) {}

void KeyRaces::note_commit(std::span<const decode::Rewrite> rewrites, const Moment& moment) {
  if (!can_race_) return;
  for (const decode::Rewrite rewrite : rewrites) {
    Moment& last = last_rewrites_[rewrite];
    if (moment.second > last.second) {
      last = moment;
    } else if (moment.connection != last.connection) {
      last.connection.reset();
    }
    changed_at_ = std::max(changed_at_, moment.second);
  }
}

std::int64_t KeyRaces::changed_before_session() {
  if (!changed_before_session_) changed_before_session_ = saved_changed_at_ = catalog::rows_changed_at(source_);
  return *changed_before_session_;
}

void KeyRaces::save() {
  if (changed_at_ <= saved_changed_at_ || changed_at_ <= changed_before_session()) return;
  catalog::store_rows_changed_at(source_, changed_at_);
  saved_changed_at_ = changed_at_;
}

bool KeyRaces::may_predate_key(const dispatch::Table& child) const {
  return can_race_ && std::ranges::any_of(child.mappings, [&](const dispatch::ActiveMapping* active) {
           return statement_began_ <= active->scan.key_added_at;
         });
}

void KeyRaces::note_row(dispatch::Table& table, const values::Row& row, const Moment& moment) {
  if (!can_race_) return;
  changed_rows_.push_back({moment, hash_with_key(table), dispatch::pack_values(table, row, table.key)});
  if (changed_rows_.size() <= kMostChangedRows) return;
  rows_forgotten_until_ = std::max(rows_forgotten_until_, changed_rows_.front().moment.second);
  changed_rows_.pop_front();
}

void KeyRaces::before_alter(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                            const schema::AlterTable& alter, const Moment& start, const binlog::Position& position) {
  dispatch::Table* child = registry.find(alter.name);
  if (!can_race_ || child == nullptr || child->lookup == nullptr || child->is_newer_than(position)) return;
  if (child->parents.empty() || !may_drop_foreign_key(alter)) return;

  // A cascade may have overlapped the ALTER, and its rows are no longer known.
  if (std::min(child->lookup->scan.cascaded_at, std::max(rows_forgotten_until_, changed_before_session())) >=
      start.second) {
    repairs.request_resync_from(*child, position,
                                "a foreign key of " + schema::display(alter.name) + " was dropped while it cascaded");
    return;
  }
  const auto refetch = [&](dispatch::Table& table) {
    const std::size_t hash = hash_with_key(table);
    bool has_rows = false;
    for (const ChangedRow& row : changed_rows_) {
      // A row with no key cannot be refetched, and a resync costs too much for the mere chance of a lock wait.
      if (row.table != hash || !may_overlap(row.moment, start, row.key ? kLongestLockWait : 0)) continue;
      has_rows = true;
      for (dispatch::ActiveMapping* active : table.mappings)
        repairs.refetch(*active, row.key, dispatch::Damage::kWrongKeys);
    }
    return has_rows;
  };
  if (!refetch(*child)) return;
  for (dispatch::Table* descendant : child->descendants) {
    if (descendant != child) refetch(*descendant);
  }
}

void KeyRaces::after_alter(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                           const schema::AlterTable& alter, const Moment& start,
                           std::optional<std::int64_t> unchecked_until, const binlog::Position& position) {
  const schema::TableName& name = alter.new_name.value_or(alter.name);
  dispatch::Table* child = registry.find(name);
  if (!can_race_ || child == nullptr || child->is_newer_than(position)) return;

  const auto has_changed = [&](const dispatch::Table& table, bool by_delete, bool by_update) {
    // The ALTER locks its own table.
    if (&table == child) return false;
    const decode::Rewrite deletes =
        decode::deletes_from(table.definition().name.database, table.definition().name.table);
    return changed_before_session() >= start.second || (by_delete && may_overlap(last_rewrites_[deletes], start)) ||
           (by_update && may_overlap(last_rewrites_[decode::updates_of(deletes)], start));
  };
  for (const schema::ForeignKeyClause& clause : alter.clauses.foreign_keys) {
    const schema::ForeignKey& key = clause.key;
    const dispatch::Table* parent = registry.find(key.parent);
    if (!key.cascades() || parent == nullptr) continue;
    if (unchecked_until) {
      for (dispatch::ActiveMapping* active : child->mappings) {
        active->scan.key_added_at = *unchecked_until;
        repairs.note_scan(*active);
      }
    }
    if (has_changed(*parent, key.on_delete != schema::Action::kRestrict, key.on_update != schema::Action::kRestrict) ||
        std::ranges::any_of(parent->ancestors,
                            [&](const dispatch::Table* each) { return has_changed(*each, true, true); })) {
      repairs.request_resync_from(*child, position,
                                  "a foreign key was added to " + schema::display(name) + " while its parent changed");
    }
  }
}

}  // namespace cdc::cascade
