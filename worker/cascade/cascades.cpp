// Depth first, as InnoDB goes: a child's own children are done before its next sibling.
#include "worker/cascade/cascades.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "worker/cascade/images.h"
#include "worker/cascade/padding.h"
#include "worker/cascade/plan.h"
#include "worker/pg/transaction.h"
#include "worker/schema/charsets.h"
#include "worker/sync/damage.h"
#include "worker/values/types.h"

namespace cdc::cascade {
namespace {

using values::Cell;

// InnoDB refuses more than 15 levels, so a deeper chain is made of rows that the source does not have.
constexpr int kMostLevels = 32;

Oid type_of(const dispatch::Table& table, std::size_t column) {
  return values::natural_type(table.definition().columns[column]).oid;
}

void assign(const dispatch::Table& table, const values::Row& row, std::size_t column,
            const std::optional<std::string>& image) {
  row.cells[column] = image ? Cell::kValue : Cell::kNull;
  if (image) row.values[column] = datum_of(type_of(table, column), *image);
}

// Whether the value may be the replacement of one that PostgreSQL cannot hold, such as a zero date. The child's column
// may have another replacement, so its rows cannot be found by this one.
bool is_replaced(dispatch::Table& table, const values::Row& row, std::size_t column) {
  if (row.replaced == 0 || row.cells[column] == Cell::kAbsent) return false;
  if (row.cells[column] == Cell::kNull) {
    const schema::Type type = table.definition().columns[column].type;
    return type == schema::Type::kDate || type == schema::Type::kDateTime || type == schema::Type::kTimestamp;
  }
  binlog::Arena arena;
  return !table.converter().to_value(column, row.values[column], arena);
}

// Whether the change may cascade by a value that its old image lacks.
bool lacks_old_value(const dispatch::Table& parent, const values::Row& before, const values::Row* after) {
  const auto is_absent = [&](std::size_t column) { return before.cells[column] == Cell::kAbsent; };
  const auto may_change = [&](std::size_t column) {
    if (after == nullptr) return true;
    if (before.cells[column] != Cell::kValue || after->cells[column] != Cell::kValue) {
      return before.cells[column] != after->cells[column];
    }
    const Oid type = type_of(parent, column);
    return image_of(type, before.values[column]) != image_of(type, after->values[column]);
  };
  return std::ranges::any_of(parent.children, [&](const dispatch::Reference& reference) {
    const schema::Action action = after == nullptr ? reference.key->on_delete : reference.key->on_update;
    return action != schema::Action::kRestrict && std::ranges::any_of(reference.parent_columns, is_absent) &&
           std::ranges::any_of(reference.parent_columns, may_change);
  });
}

bool has_virtual_column(const dispatch::Table& table) {
  return std::ranges::any_of(table.definition().columns,
                             [](const schema::Column& each) { return each.generated == schema::Generated::kVirtual; });
}

}  // namespace

Cascades::Cascades(const catalog::Source& source, dispatch::RepairQueue& repairs, dispatch::Dispatcher& dispatcher,
                   sync::Scheduler& scheduler, KeyRaces& races, Spellings& spellings,
                   std::function<source::Connection&()> connection)
    : source_(source),
      repairs_(repairs),
      dispatcher_(dispatcher),
      scheduler_(scheduler),
      races_(races),
      spellings_(spellings),
      connection_(std::move(connection)) {
  dispatcher.applier().watch_shadow_tables(std::bind_front(&Spellings::note_write, &spellings));
}

bool Cascades::Effect::changes_key() const {
  return std::ranges::any_of(
      assignments, [&](const Assignment& each) { return std::ranges::count(reference->child->key, each.column) != 0; });
}

void Cascades::repair_children(dispatch::Table& parent, const binlog::Position& position, const std::string& reason) {
  for (const dispatch::Reference& reference : parent.children) {
    repairs_.request_resync_from(*reference.child, position, reason);
  }
}

values::Row Cascades::complete(dispatch::Table& parent, const values::Row& before, const values::Row* after) {
  const auto has_value = [&](std::size_t column) { return before.cells[column] == Cell::kValue; };
  if (!lacks_old_value(parent, before, after) || parent.key.empty() || !std::ranges::all_of(parent.key, has_value)) {
    return before;
  }
  if (parent.lookup == nullptr) {
    if (can_use_lookup(parent)) lacking_lookups_.insert(parent.definition().name);
    return before;
  }
  dispatcher_.writer(*parent.lookup).flush();
  if (parent.lookup->needs_sync()) return before;

  std::unique_ptr<Lookup>& lookup = lookups_by_key_[&parent];
  if (!lookup) lookup = std::make_unique<Lookup>(source_, dispatcher_, parent, nullptr, spellings_, connection_);
  note_use(*parent.lookup);
  ParentKey key;
  for (const std::size_t column : parent.key) key.push_back(image_of(type_of(parent, column), before.values[column]));
  values::Row whole = before;
  lookup->for_each_row(lookup->prepare(key), [&](const values::Row& row) { whole = row; });
  // The lookup does not record which of its values were replaced, so have is_replaced() check each.
  whole.replaced = 1;
  return whole;
}

void Cascades::follow(dispatch::Table& parent, const values::Row& before, const values::Row* after,
                      const values::ChangeSource& change_source, const binlog::Position& position) {
  assert(pg::in_transaction());
  change_source_ = change_source;
  change_source_.cause = values::Cause::kCascade;
  position_ = &position;
  follow(parent, before, after, nullptr);
}

void Cascades::follow(dispatch::Table& parent, const values::Row& before, const values::Row* after,
                      const Effect* cause) {
  // Work out all effects before carrying out any, which may free the memory of `before` and `after`.
  std::vector<Effect> effects;
  for (const dispatch::Reference& reference : parent.children) {
    if (auto effect = effect_of(reference, before, after, cause)) effects.push_back(std::move(*effect));
  }
  for (Effect& effect : effects) carry_out(std::move(effect));
}

// Nothing if the foreign key has no effect on this change, or if the effect cannot be known, in which case the child is
// resynced.
std::optional<Cascades::Effect> Cascades::effect_of(const dispatch::Reference& reference, const values::Row& before,
                                                    const values::Row* after, const Effect* cause) {
  dispatch::Table& parent = *reference.parent;
  const schema::Action action = after == nullptr ? reference.key->on_delete : reference.key->on_update;
  if (action == schema::Action::kRestrict) return std::nullopt;
  const dispatch::Table& child = *reference.child;

  Effect effect{&reference, {}, after == nullptr && action == schema::Action::kCascade, {}};
  effect.depth = cause == nullptr ? 0 : cause->depth + 1;
  effect.needs_refetch = (cause != nullptr && cause->needs_refetch) || races_.may_predate_key(child);
  effect.may_be_mistaken = cause != nullptr && cause->may_be_mistaken;
  bool is_changed = after == nullptr;
  bool is_known = true;
  for (std::size_t i = 0; i < reference.parent_columns.size(); ++i) {
    const std::size_t column = reference.parent_columns[i];
    const schema::Column& parent_column = parent.definition().columns[column];
    const schema::Column& child_column = child.definition().columns[reference.child_columns[i]];
    const Oid type = type_of(parent, column);
    const bool is_old_replaced = is_replaced(parent, before, column);
    if (before.cells[column] == Cell::kNull && !is_old_replaced) return std::nullopt;
    const bool has_old = before.cells[column] == Cell::kValue;
    is_known = is_known && !is_old_replaced && (after == nullptr || !is_replaced(parent, *after, column));
    // InnoDB compares an ENUM by its number, and the lookup by its label, so the two columns must have the same labels.
    is_known = is_known && has_old && type == type_of(child, reference.child_columns[i]) &&
               parent_column.labels == child_column.labels;
    effect.key.push_back(has_old ? image_of(type, before.values[column]) : "");

    std::optional<std::string> image;
    if (after != nullptr && after->cells[column] == Cell::kValue) image = image_of(type, after->values[column]);
    const bool stays_null = after != nullptr && before.cells[column] == Cell::kNull && !image;
    const bool differs = after != nullptr && after->cells[column] != Cell::kAbsent && !stays_null &&
                         (!has_old || image != effect.key[i]);
    is_changed = is_changed || differs;
    if (may_overlook_children(parent_column, child_column)) {
      effect.key[i] = without_padding(std::move(effect.key[i]));
      effect.needs_refetch = true;
    }
    if (action == schema::Action::kSetNull) {
      effect.assignments.push_back({reference.child_columns[i], std::nullopt});
    } else if (differs) {
      if (image) {
        ChildValue value =
            as_child_value(parent_column, child_column, std::move(*image), [&] { return is_redundant(parent); });
        // A CHAR that an earlier cascade has set keeps the bytes of its own parent, which may include more padding than
        // as_child_value() assumes.
        const bool may_have_more_padding = cause != nullptr && keeps_padding(parent_column, child_column) &&
                                           schema::bytes_per_character(parent_column.charset) > 1;
        effect.needs_refetch = effect.needs_refetch || !value.is_certain || may_have_more_padding;
        image = std::move(value.image);
      }
      effect.assignments.push_back({reference.child_columns[i], std::move(image)});
    }
  }
  if (!is_changed) return std::nullopt;
  if (reference.key->unreliable) {
    repairs_.request_resync_from(
        *reference.child, *position_,
        schema::display(parent.definition().name) +
            " was renamed while it was copied, so MySQL may not cascade from it until you run: "
            "ALTER TABLE " +
            schema::quote(child.definition().name) + " ENGINE=InnoDB");
    return std::nullopt;
  }
  if (is_known) return effect;
  repairs_.request_resync_from(*reference.child, *position_,
                               "a change to " + schema::display(parent.definition().name) +
                                   " cascaded, and its row image does not tell which rows it reached");
  return std::nullopt;
}

std::optional<bool> Cascades::is_redundant(const dispatch::Table& table) {
  const auto known = redundant_.find(&table);
  if (known != redundant_.end()) return known->second;
  return redundant_[&table] = has_redundant_rows(connection_(), table.definition().name);
}

Moment Cascades::moment() const {
  return {(change_source_.committed_at + pg::kMicrosecondsTo2000) / 1000000, change_source_.connection_id};
}

// Stores when a cascade last used the lookup, at most once a second. A resync that a user requests reads this to learn
// whether errors may have spread to other tables, and so does KeyRaces.
void Cascades::note_use(dispatch::ActiveMapping& lookup) {
  const std::int64_t second = std::max<std::int64_t>(1, moment().second);
  if (second <= lookup.scan.cascaded_at) return;
  lookup.scan.cascaded_at = second;
  repairs_.note_scan(lookup);
}

void Cascades::carry_out(Effect effect) {
  dispatch::Table& child = *effect.reference->child;
  const bool is_too_early = child.is_newer_than(*position_);
  if (child.lookup == nullptr || is_too_early || effect.depth > kMostLevels) {
    repairs_.request_resync_from(
        child, *position_,
        "a cascade through " + schema::display(child.definition().name) +
            (is_too_early ? " came before its definition was read" : " could not be followed"));
    return;
  }
  note_use(*child.lookup);
  std::unique_ptr<Lookup>& lookup = lookups_[effect.reference];
  if (!lookup)
    lookup = std::make_unique<Lookup>(source_, dispatcher_, child, effect.reference, spellings_, connection_);

  if (const auto buffered = scheduler_.buffered_chunk(); buffered && buffered->mapping().table == &child) {
    // The previous chunk is gone, so free what the lookups have cached of it.
    if (std::exchange(last_buffered_, buffered).expired()) {
      for (const auto& [reference, each] : lookups_) each->forget_buffered();
    }
    lookup->refetch_buffered(buffered, effect.key);
  }
  // This may flush, which can queue a refetch for a partial image of a row that the target lacks. So it must come
  // before needs_sync().
  const Lookup::Search search = lookup->prepare(effect.key);
  if (child.lookup->needs_sync()) {
    effect.may_be_mistaken = effect.may_be_mistaken || sync::damage_of(*child.lookup) == dispatch::Damage::kWrongKeys;
    allow_for_unknown_rows(child);
    refetch_moved_rows(effect);
  }
  lookup->for_each_row(search, [&](const values::Row& row) {
    change_child(effect, row, *lookup, search);
    dispatcher_.applier().flush_if_full();
  });
}

void Cascades::change_child(const Effect& effect, const values::Row& child, Lookup& lookup,
                            const Lookup::Search& search) {
  dispatch::Table& table = *effect.reference->child;
  assert(table.lookup != nullptr);
  // The row may be taken by mistake, so refetch it. A lookup that has kWrongKeys itself needs no refetch: it gets
  // another round that looks for missing rows.
  if (effect.may_be_mistaken && sync::damage_of(*table.lookup) != dispatch::Damage::kWrongKeys) {
    repairs_.refetch(*table.lookup, child, dispatch::Damage::kMissingRows);
  }
  races_.note_row(table, child, moment());
  if (effect.deletes) {
    dispatcher_.dispatch(table, &child, nullptr, change_source_, *position_);
    lookup.note_removal(search);
    if (effect.needs_refetch) mark_for_refetch(table, child);
    return follow(table, child, nullptr, &effect);
  }
  // With a key, the new image has only the key and the assigned columns: a sibling's cascade may have changed the
  // others since the row was looked up.
  const std::size_t width = table.definition().columns.size();
  const values::Row after = values::absent_row(width);
  for (std::size_t column = 0; column < width; ++column) {
    if (!table.key.empty() && std::ranges::find(table.key, column) == table.key.end()) continue;
    after.cells[column] = child.cells[column];
    after.values[column] = child.values[column];
  }
  for (const Effect::Assignment& each : effect.assignments) assign(table, after, each.column, each.image);
  dispatcher_.dispatch(table, &child, &after, change_source_, *position_);
  const auto sets_null = [](const Effect::Assignment& each) { return !each.image; };
  if (std::ranges::any_of(effect.assignments, sets_null)) lookup.note_removal(search);
  if (effect.changes_key()) races_.note_row(table, after, moment());
  if (effect.needs_refetch) {
    mark_for_refetch(table, child);
    mark_for_refetch(table, after);
  } else if (has_virtual_column(table)) {
    // A virtual column may depend on the foreign key, and only the source can compute it.
    for (dispatch::ActiveMapping* active : table.mappings) repairs_.refetch(*active, after);
  }
  follow(table, child, &after, &effect);
}

void Cascades::mark_for_refetch(dispatch::Table& table, const values::Row& row) {
  for (dispatch::ActiveMapping* active : table.mappings) repairs_.refetch(*active, row, dispatch::Damage::kWrongKeys);
}

// A cascade through a lookup that needs sync misses the rows that the lookup lacks. The lookup's own scan will find
// those as the cascade left them. All other mappings that the cascade would have reached through them are resynced,
// once the lookup is complete.
void Cascades::allow_for_unknown_rows(dispatch::Table& child) {
  dispatch::ActiveMapping& lookup = *child.lookup;
  const bool damages_itself = child.descends_from(child) || child.key.empty();
  if (damages_itself && lookup.scan.under_way() && !lookup.scan.cascaded) {
    lookup.scan.cascaded = true;
    repairs_.note_scan(lookup);
  }
  sync::spread_damage(scheduler_.context(), child);
  const auto repair = [&](dispatch::Table& table) {
    // spread_damage() has dealt with the lookups on the child's own cycle.
    const bool is_on_cycle = &table == &child || child.descends_from(table);
    for (dispatch::ActiveMapping* active : table.mappings) {
      if (active->scan.queued() || (active == table.lookup && is_on_cycle)) continue;
      repairs_.request_resync(*active, sync::cascade_reason(child));
    }
  };
  repair(child);
  for (dispatch::Table* descendant : child.descendants) repair(*descendant);
}

// A cascade that changes the child's key can move rows that the scan has not read yet to behind its cursor. So refetch
// all rows that have the new foreign-key value.
void Cascades::refetch_moved_rows(const Effect& effect) {
  dispatch::Table& child = *effect.reference->child;
  if (!effect.changes_key()) return;
  const pg::InMemory in_batch(dispatcher_.applier().memory());
  const values::Row moved = values::absent_row(child.definition().columns.size());
  const std::vector<std::size_t>& columns = effect.reference->child_columns;
  for (std::size_t i = 0; i < columns.size(); ++i) assign(child, moved, columns[i], effect.key[i]);
  for (const Effect::Assignment& each : effect.assignments) assign(child, moved, each.column, each.image);
  repairs_.refetch(*child.lookup, moved, columns,
                   std::max(sync::damage_of(*child.lookup), dispatch::Damage::kLeftovers));
}

}  // namespace cdc::cascade
