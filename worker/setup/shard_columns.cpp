// A route may have thousands of shards, so their definitions are read only once a mismatch has shown.
#include "worker/setup/shard_columns.h"

#include <algorithm>
#include <cassert>
#include <set>
#include <utility>

#include "worker/catalog/ddl_state.h"
#include "worker/catalog/events.h"
#include "worker/catalog/tracked.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/column_type.h"
#include "worker/setup/convert_columns.h"
#include "worker/setup/former_columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/live_view.h"
#include "worker/setup/marks.h"
#include "worker/setup/relation.h"
#include "worker/setup/replica_identity.h"
#include "worker/setup/rights.h"
#include "worker/setup/types.h"
#include "worker/transform/expression.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
#include <postmaster/bgworker.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;
using values::PgType;
using NameSet = std::set<std::string>;

// MySQL ignores case in column names.
std::string folded(const std::string& name) { return values::natural_name(name, true); }

std::optional<TargetColumns> tracked_layout(const Mapping& shard) {
  const auto tracked = catalog::find_tracked(shard.source, shard.table);
  return tracked ? std::optional(target_columns_of(shard, tracked->table)) : std::nullopt;
}

// The layout's column that the shard writes to that column of the target, or null.
const TargetColumns::Column* writer_of(const Mapping& shard, const TargetColumns& layout, const std::string& column) {
  const auto pair = std::ranges::find(shard.columns, column, &catalog::ColumnPair::target);
  if (pair == shard.columns.end()) return nullptr;
  const auto found = std::ranges::find(layout.columns, pair->source, &TargetColumns::Column::source);
  return found == layout.columns.end() ? nullptr : &*found;
}

// Before a shard of another source is changed: waits for that source's worker, and makes it reload its mappings.
void lock_source_of(const Mapping& acting, const Mapping& shard) {
  if (shard.source != acting.source) catalog::lock_for_configuration(shard.source);
}

// A failed shard is left alone: the request would clear its failure, and the user's resync covers it.
void resync(const Mapping& shard, const std::string& reason) {
  if (shard.is_active()) catalog::request_sync(shard, reason, catalog::Urgency::kRestart);
}

// The target's columns that these shards write, in lower case.
NameSet written_by(const std::vector<Mapping>& shards, catalog::MappingId except) {
  NameSet names;
  for (const Mapping& shard : shards) {
    if (shard.dropped || shard.id == except) continue;
    for (const auto& pair : shard.columns) names.insert(folded(pair.target));
  }
  return names;
}

// Whether the column's values must move to keep the second invariant.
bool is_misplaced(const Placement& placement, const std::vector<Placement>& all, const NameSet& written) {
  if (placement.column.empty()) return false;
  if (placement.leaves) return true;
  const std::string own = folded(placement.name);
  const std::string present = folded(placement.column);
  if (own == present) return false;
  const auto any_other = [&](const std::string& name, std::string Placement::*member) {
    return std::ranges::any_of(
        all, [&](const auto& other) { return &other != &placement && folded(other.*member) == name; });
  };
  return written.contains(own) || any_other(own, &Placement::column) || any_other(present, &Placement::name);
}

std::vector<Placement> placements_of(const Mapping& shard) {
  std::vector<Placement> columns;
  for (const auto& pair : shard.columns) {
    // A name that PostgreSQL cannot take as it is has no column of its own to go to.
    const std::string name = values::natural_name(pair.source, shard.lowercase);
    columns.push_back({pair.source, name.size() == pair.source.size() ? name : pair.target, pair.target});
  }
  return columns;
}

// Whether a user chose the column's type, which must then not be changed. In a created target the extension chose it if
// it stems from a shard with another type than this one's, or if no shard has written the column. In a user's own
// target that is assumed only if an older shard has exactly that type, and the two types are of different families:
// within a family, a value that does not fit raises an error, so no wrong value can result.
bool is_users_choice(const Mapping& shard, const std::string& column, PgType present, PgType written) {
  if (same_family(present, written)) return !shard.created;
  bool is_written = std::ranges::count(shard.columns, column, &catalog::ColumnPair::target) != 0;
  for (const Mapping& other : catalog::target_mappings(shard.target)) {
    if (other.id == shard.id && !shard.created) break;
    const auto type = other.id == shard.id ? std::nullopt : written_type(other, column);
    if (!type) continue;
    if (*type == present) return false;
    if (*type == written) return true;
    if (shard.created && holding_type(present, *type).oid != TEXTOID) return false;
    is_written = true;
  }
  return is_written || !shard.created;
}

// Moves one shard's values between columns, all in one UPDATE, since two columns may swap.
class Move {
 public:
  Move(const Mapping& shard, const TargetColumns& layout)
      : shard_(shard), layout_(layout), rows_(own_rows_sql(shard)) {}

  void add(Placement& placement) {
    const std::string to = destination(placement);
    if (to == placement.column) return;
    const PgType type = carried_type(placement.column);
    if (const auto present = type_of(to); !present) {
      alter_target(shard_, "ADD " + pg::quote_name(to) + " " + values::type_sql(type));
    } else if (const PgType wide = holding_type(*present, type); wide != *present && shard_.created) {
      change_column_type(shard_, to, *present, wide, conversion(pg::quote_name(to), *present, wide));
    } else if (wide != *present) {
      is_exact_ = false;
    }
    // conversion() knows only the plain types.
    const TargetColumns::Column* own = writer_of(shard_, layout_, placement.column);
    if (own != nullptr && own->chosen && type_of(to) != type) is_exact_ = false;
    steps_.push_back({placement.column, to, type});
    placement.left = std::exchange(placement.column, to);
  }

  void run(const NameSet& written) {
    if (steps_.empty()) return;
    for (const Step& step : std::vector(steps_)) keep_former_values(step.to, written.contains(folded(step.to)));
    std::string assignments;
    for (const Step& step : steps_) {
      release_key(step.from);
      const std::string from = pg::quote_name(step.from);
      const std::string value = conversion(from, type_of(step.from).value(), step.type);
      assignments += ", " + pg::quote_name(step.to) + " = " + conversion(value, step.type, type_of(step.to).value());
      if (std::ranges::count(steps_, step.from, &Step::to) == 0) {
        alter_target(shard_, "ALTER " + from + " DROP NOT NULL");
        assignments += ", " + from + " = NULL";
      }
      catalog::log_event(shard_.source, shard_.target, catalog::EventKind::kSchema,
                         "the values that " + schema::display(shard_.table) + " had in column " + from +
                             " are now in " + pg::quote_name(step.to));
    }
    require_may_alter(shard_);
    ensure_replica_identity(shard_);
    {
      const transform::ExpressionScope formats(pg::current_role());
      const pg::AsOwner owner(shard_.target);
      pg::execute("UPDATE " + pg::relation_name(shard_.target) + " SET" + assignments.substr(1) + " WHERE " + rows_);
    }
    if (!is_exact_ || catalog::has_stored_keys(shard_.id)) resync(shard_, "its values moved to another column");
  }

 private:
  struct Step {
    std::string from;
    std::string to;
    PgType type;
  };

  std::optional<PgType> type_of(const std::string& name) const {
    const auto columns = columns_of(shard_.target);
    const TargetColumn* column = find_exact(columns, name);
    return column == nullptr ? std::nullopt : std::optional(column->type);
  }

  std::string destination(const Placement& placement) const {
    if (type_of(placement.source)) return placement.source;
    if (type_of(placement.name)) return placement.name;
    for (const TargetColumn& column : columns_of(shard_.target)) {
      if (folded(column.name) == folded(placement.name)) return column.name;
    }
    return placement.name;
  }

  // The shard's own type, so that the new column does not inherit a width that only other shards need. Marked rows
  // may have values that it cannot hold.
  PgType carried_type(const std::string& column) {
    const PgType present = type_of(column).value();
    const TargetColumns::Column* own = writer_of(shard_, layout_, column);
    if (own == nullptr || own->type == present || has_wanted_type(present, *own)) return present;
    const std::string name = pg::quote_name(column);
    const std::string again = conversion(conversion(name, present, own->type), own->type, present);
    bool differs = true;
    attempt([&] {
      const transform::ExpressionScope scope(pg::current_role());
      differs = has_row(shard_.target, "CASE WHEN " + rows_ + " THEN " + again + " <> " + name + " END");
    });
    is_exact_ = is_exact_ && !differs;
    return differs ? present : own->type;
  }

  // The destination may hold what a dropped column of this shard left there.
  void keep_former_values(const std::string& column, bool is_written) {
    if (std::ranges::count(steps_, column, &Step::from) != 0) return;
    std::string rows = rows_ + " AND " + pg::quote_name(column) + " IS NOT NULL";
    if (is_written && shard_.on_delete != catalog::OnDelete::kIgnore) {
      if (shard_.deleted_column.empty()) return;
      rows += " AND " + is_marked_sql(shard_);
    }
    if (!has_row(shard_.target, rows)) return;
    const Step step{column, new_former_column(shard_.target, column), type_of(column).value()};
    alter_target(shard_, "ADD " + pg::quote_name(step.to) + " " + values::type_sql(step.type));
    steps_.push_back(step);
  }

  // ensure_indexes makes the keys that the shards have afterwards.
  void release_key(const std::string& column) const {
    for (const TargetIndex& index : indexes_of(shard_.target)) {
      if (!shard_.created || !is_index_on_key(index) || std::ranges::count(index.columns, column) == 0) continue;
      if (index.constraint.empty()) {
        run_as_owner(shard_, {"DROP INDEX " + quoted({name_of(shard_.target).schema, index.name})});
      } else {
        alter_target(shard_, "DROP CONSTRAINT " + pg::quote_name(index.constraint));
      }
    }
  }

  const Mapping& shard_;
  const TargetColumns& layout_;
  std::string rows_;
  std::vector<Step> steps_;
  bool is_exact_ = true;
};

void place(const Mapping& shard, const TargetColumns& layout, std::vector<Placement>& columns, const NameSet& written) {
  std::vector<Placement*> misplaced;
  for (Placement& placement : columns) {
    if (is_misplaced(placement, columns, written)) misplaced.push_back(&placement);
  }
  if (misplaced.empty()) return;
  Move move(shard, layout);
  for (Placement* placement : misplaced) move.add(*placement);
  move.run(written);
}

// `columns` begins with the shard's pairs.
void take_pairs(Mapping& shard, const std::vector<Placement>& columns) {
  assert(columns.size() >= shard.columns.size());
  for (std::size_t i = 0; i < shard.columns.size(); ++i) shard.columns[i].target = columns[i].column;
}

}  // namespace

std::optional<PgType> written_type(const Mapping& shard, const std::string& column) {
  if (std::ranges::count(shard.columns, column, &catalog::ColumnPair::target) == 0) return std::nullopt;
  const auto layout = tracked_layout(shard);
  const TargetColumns::Column* writer = layout ? writer_of(shard, *layout, column) : nullptr;
  return writer == nullptr ? std::nullopt : std::optional(writer->type);
}

std::vector<ColumnWriter> other_writers(const Mapping& mapping, const std::string& column) {
  std::vector<ColumnWriter> writers;
  if (!mapping.shares_target()) return writers;
  for (Mapping& shard : catalog::target_mappings(mapping.target)) {
    if (shard.id == mapping.id || std::ranges::count(shard.columns, column, &catalog::ColumnPair::target) == 0)
      continue;
    const auto layout = tracked_layout(shard);
    const TargetColumns::Column* writer = layout ? writer_of(shard, *layout, column) : nullptr;
    if (writer != nullptr) writers.push_back({std::move(shard), *writer});
  }
  return writers;
}

PgType drop_choice_of_others(const Mapping& shard, const std::string& column, PgType present,
                             const TargetColumns::Column& written) {
  if (!chooses_types(shard.settings) || present == written.type || has_wanted_type(present, written)) return present;
  for (ColumnWriter& other : other_writers(shard, column)) {
    if (!other.column.chosen || !has_wanted_type(present, other.column)) continue;
    use_plain_type(shard, column, other.column);
    const auto columns = columns_of(shard.target);
    return find_exact(columns, column)->type;
  }
  return present;
}

bool widen_for_shard(const Mapping& shard, const std::string& column, PgType present,
                     const TargetColumns::Column& written) {
  assert(shard.shares_target());
  if (has_wanted_type(present, written)) {
    // In the worker, the rows of a CREATE TABLE ... SELECT follow in this transaction.
    extend_enum_type(shard, column, written, MyBgworkerEntry != nullptr ? LabelUse::kAtOnce : LabelUse::kAfterCommit);
    return false;
  }
  present = drop_choice_of_others(shard, column, present, written);
  const PgType wide = holding_type(present, written.type);
  if (wide == present || is_users_choice(shard, column, present, written.type)) return false;
  change_column_type(shard, column, present, wide, conversion(pg::quote_name(column), present, wide));
  return true;
}

void resync_after_retype(const Mapping& mapping, const std::string& column, PgType from, PgType to) {
  for (const Mapping& shard : catalog::target_mappings(mapping.target)) {
    if (shard.id == mapping.id || shard.dropped) continue;
    const auto layout = tracked_layout(shard);
    const TargetColumns::Column* writer = layout ? writer_of(shard, *layout, column) : nullptr;
    if (writer == nullptr) continue;
    // A copy under way has noted its keys in the old type.
    const bool voids_copy =
        std::ranges::count(layout->key, static_cast<std::size_t>(writer - layout->columns.data())) != 0 &&
        catalog::has_stored_keys(shard.id);
    const bool needs_zone = to.oid == TIMESTAMPTZOID && writer->chosen == to;  // the conversion was in UTC
    if (!voids_copy && !needs_zone && converts_exactly(writer->type, from, to)) continue;
    lock_source_of(mapping, shard);
    resync(shard, "the type of column " + pg::quote_name(column) + " changed");
  }
}

void place_columns(const Mapping& shard, const TargetColumns& layout, std::vector<Placement>& columns) {
  place(shard, layout, columns, written_by(catalog::target_mappings(shard.target), shard.id));
}

void place_columns(Mapping& shard, const TargetColumns& layout) {
  std::vector<Placement> columns = placements_of(shard);
  if (std::ranges::all_of(columns, [](const auto& each) { return folded(each.name) == folded(each.column); })) return;
  for (const auto& column : layout.columns) {
    if (target_column(shard, column.source).empty()) columns.push_back({column.source, column.name, ""});
  }
  place_columns(shard, layout, columns);
  take_pairs(shard, columns);
}

void place_all_shards(const Mapping& mapping) {
  assert(mapping.shares_target());
  std::vector<Mapping> shards = catalog::target_mappings(mapping.target);
  const Mapping* last = nullptr;
  // A shard that moves may bring a column back into use, to which others must then move.
  for (bool moved = true; std::exchange(moved, false);) {
    const NameSet written = written_by(shards, 0);
    for (Mapping& shard : shards) {
      std::vector<Placement> columns = placements_of(shard);
      const auto misplaced = [&](const Placement& placement) { return is_misplaced(placement, columns, written); };
      if (shard.dropped || std::ranges::none_of(columns, misplaced)) continue;
      lock_source_of(mapping, shard);
      place(shard, tracked_layout(shard).value_or(TargetColumns{}), columns, written);
      take_pairs(shard, columns);
      catalog::update_mapping(shard);
      moved = true;
      last = &shard;
    }
  }
  if (last == nullptr) return;
  if (const auto tracked = catalog::find_tracked(last->source, last->table)) ensure_indexes(*last, tracked->table);
  refresh_live_view(*last);
}

}  // namespace cdc::setup
