// Drops, renames, adds and retypes a target's columns, and keeps the mapping's column pairs in step.
#include "worker/ddl/columns.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "worker/catalog/enum_types.h"
#include "worker/ddl/chosen_columns.h"
#include "worker/ddl/retype.h"
#include "worker/pg/transaction.h"
#include "worker/schema/alter.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/convert_columns.h"
#include "worker/setup/live_view.h"
#include "worker/setup/shard_columns.h"
#include "worker/transform/cast.h"
#include "worker/transform/expression.h"
#include "worker/values/converter.h"
#include "worker/values/defaults.h"
#include "worker/values/types.h"

namespace cdc::ddl {
namespace {

using Names = std::vector<std::string>;  // the target's column for each column of the new layout; empty if it has none

bool contains(const Names& names, const std::string& name) { return std::ranges::count(names, name) != 0; }

// What the source gave its rows in an added column, as SQL for a value of `type`. Unset if only the source knows, or if
// the type cannot hold it: the resync then reports that, with the cast to use.
std::optional<std::string> initial_sql(const catalog::Mapping& mapping, schema::Column column, values::PgType type) {
  const auto initial = schema::initial_value(column);
  if (!initial) return std::nullopt;
  column.default_value = *initial;
  binlog::Arena arena;
  const auto value = values::constant_default(column, arena);
  if (!value) return std::nullopt;

  schema::Table table;
  table.columns = {column};
  const pg::Memory memory{"mysql_cdc column default"};
  values::Row row;
  {
    const pg::InMemory in_memory(memory.get());
    row = values::Converter(table).convert(std::array{*value});
  }
  if (row.cells[0] != values::Cell::kValue) return "NULL";
  const transform::ExpressionScope scope(pg::relation_owner(mapping.target));
  const auto convert = [&] {
    const pg::InMemory in_memory(memory.get());
    row.values[0] = transform::Cast(column, type, column.name, mapping.settings.time_zone).apply(row.values[0], false);
  };
  if (type != values::natural_type(column) && setup::attempt(convert)) return std::nullopt;
  // The type is in the text, since statements are planned by their text.
  const std::string sql = "SELECT $1::" + values::type_sql(type) + "::text";
  return pg::quote_text(pg::query(sql, {pg::Param(type.oid, row.values[0])}).at(0).text(0));
}

// Whether a column that nothing writes holds values that must be kept, as those of a dropped source column. Such a
// column has no default and no NOT NULL; one that has either was prepared by the user for the new source column.
bool holds_former_values(const AlteredTarget& target, const std::string& column) {
  const bool users_own =
      !pg::query("SELECT FROM pg_attribute WHERE attrelid = $1 AND attname = $2 AND (atthasdef OR attnotnull)",
                 {target.mapping.target, column})
           .empty();
  return !users_own && target.any_row(pg::quote_name(column) + " IS NOT NULL");
}

void drop_columns(AlteredTarget& target, const Names& dropped) {
  for (const std::string& column : dropped) {
    if (target.written_by_shards(column)) continue;
    setup::without_live_view(target.mapping, {}, [&] { target.alter("DROP " + pg::quote_name(column)); });
    for (catalog::Mapping& shard : target.shards) {
      if (std::erase_if(shard.columns, [&](const auto& pair) { return pair.target == column; }) == 0) continue;
      target.lock_source_of(shard);
      catalog::update_mapping(shard);
    }
  }
}

// The places of the columns that the change has renamed, and whose column in the target has another name.
std::vector<std::size_t> renamed_columns(const Layouts& layouts, const Names& names) {
  std::vector<std::size_t> renamed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto& wanted = layouts.after.columns[i];
    if (names[i].empty() || names[i] == wanted.name) continue;
    if (layouts.before.columns[*layouts.origins[i]].source != wanted.source) renamed.push_back(i);
  }
  return renamed;
}

// Goes through temporary names, since two columns may have swapped theirs.
void rename_columns(AlteredTarget& target, const Layouts& layouts, const std::vector<std::size_t>& renamed,
                    Names& names) {
  const auto interim = [](std::size_t i) { return "_cdc_renamed_" + std::to_string(i); };
  for (const std::size_t i : renamed) {
    target.rename(names[i], interim(i));
    names[i] = interim(i);
  }
  for (const std::size_t i : renamed) {
    const std::string& name = layouts.after.columns[i].name;
    if (target.column(name)) {
      const std::string spare = target.spare_name(name);
      target.set_aside(name);
      std::ranges::replace(names, name, spare);
    }
    target.rename(interim(i), name);
    names[i] = name;
  }
}

// When a shard renames a column, the target's column is renamed, and the shards that have yet to get the rename write
// to it under the new name. If the new name is in use, or the column has its present name from other shards, only this
// shard's values move instead. Returns the indexes of the columns whose values moved, and appends the columns that they
// left to `left`.
std::vector<std::size_t> rename_shard_columns(AlteredTarget& target, const Layouts& layouts, Names& names,
                                              Names& left) {
  std::vector<setup::Placement> placements;
  for (const auto& column : layouts.after.columns) placements.push_back({column.source, column.name, ""});
  std::vector<std::size_t> renamed = renamed_columns(layouts, names);
  std::erase_if(renamed, [&](std::size_t i) {
    const std::string& old_name = layouts.before.columns[*layouts.origins[i]].name;
    const std::string& name = layouts.after.columns[i].name;
    const bool is_own = values::natural_name(old_name, true) == values::natural_name(names[i], true);
    placements[i].leaves =
        contains(names, name) || target.written_by_shards(name) || (!is_own && target.written_by_shards(names[i]));
    return placements[i].leaves;
  });
  rename_columns(target, layouts, renamed, names);

  for (std::size_t i = 0; i < names.size(); ++i) placements[i].column = names[i];
  setup::place_columns(target.mapping, layouts.before, placements);
  std::vector<std::size_t> moved;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (placements[i].left.empty()) continue;
    names[i] = placements[i].column;
    left.push_back(placements[i].left);
    moved.push_back(i);
  }
  std::erase_if(left, [&](const std::string& column) { return contains(names, column); });
  return moved;
}

// Gives the target's name for the column, or none if the target computes it. `is_new` tells that the source has added
// it.
std::string add_column(AlteredTarget& target, const setup::TargetColumns::Column& wanted, bool is_new,
                       const Names& taken) {
  std::string name = target.column(wanted.source) && !contains(taken, wanted.source) ? wanted.source : wanted.name;
  while (contains(taken, name)) name = target.spare_name(name);
  const std::string quoted = pg::quote_name(name);
  auto present = target.column(name);
  if (present && present->generated) return "";
  if (present && !target.written_by_shards(name) && holds_former_values(target, name)) {
    target.set_aside(name);
    present.reset();
  }
  if (present) present->type = setup::drop_choice_of_others(target.mapping, name, present->type, wanted);
  const bool is_chosen = wanted.chosen && (!present || setup::has_wanted_type(present->type, wanted));
  const values::PgType literal_type = is_chosen && wanted.chosen != setup::kOwnEnum ? wanted.wanted() : wanted.type;
  const auto initial = is_new ? initial_sql(target.mapping, wanted.definition.value(), literal_type) : std::nullopt;
  const std::string unknown = "the values of column " + quoted + " must be read from the source";
  if (!initial) target.resync = unknown;
  const bool fills = initial && *initial != "NULL";

  if (!present) {
    // A default fills the rows without a rewrite, but it fills those of every shard, and none on another server.
    const bool by_default = fills && !target.is_shared() && !setup::has_foreign_rows(target.mapping.target);
    const std::string type = values::type_sql(setup::type_for_new_column(target.mapping, wanted));
    target.alter("ADD " + quoted + ' ' + type + (by_default ? " DEFAULT " + *initial : ""));
    if (by_default) target.alter("ALTER " + quoted + " DROP DEFAULT");
    if (by_default || !fills) return name;
  } else if (is_chosen) {
    setup::extend_enum_type(target.mapping, name, wanted, setup::LabelUse::kAtOnce);
  } else if (present->type != wanted.type) {
    const auto has_that_type = [&](const auto& shard) { return setup::written_type(shard, name) == present->type; };
    if (target.mapping.created || std::ranges::any_of(target.shards, has_that_type)) {
      retype(target, {name, present->type, wanted.type});
    }
    if (target.column(name).value().type != wanted.type && fills) {
      target.resync = unknown;
      return name;
    }
  }
  if (initial) {
    // A chosen type's equality may be missing, or not on the search_path.
    const std::string differs =
        fills ? (is_chosen ? "::text" : "") + (" IS DISTINCT FROM " + *initial) : " IS NOT NULL";
    target.execute("UPDATE " + target.name() + " SET " + quoted + " = " + *initial + " WHERE " + target.live_rows() +
                   " AND " + quoted + differs);
  }
  if (!is_chosen) setup::use_chosen_type(target.mapping, name, wanted);
  return name;
}

// The target's columns that will certainly be retyped.
Names retyped_columns(const AlteredTarget& target, const Layouts& layouts, const Names& names) {
  Names retyped;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    const setup::TargetColumns::Column& before = layouts.before.columns[*layouts.origins[i]];
    if (before.wanted() != layouts.after.columns[i].wanted() &&
        setup::has_wanted_type(target.column(names[i]).value().type, before)) {
      retyped.push_back(names[i]);
    }
  }
  return retyped;
}

// Renews the mapping's pairs. True if a column of the key was replaced by an empty one.
bool add_and_retype(AlteredTarget& target, const DefinitionChange& change, const Layouts& layouts, Names names,
                    const std::vector<std::size_t>& moved) {
  catalog::Mapping& mapping = target.mapping;
  bool key_replaced = false;
  mapping.columns.clear();
  for (std::size_t i = 0; i < names.size(); ++i) {
    const setup::TargetColumns::Column& column = layouts.after.columns[i];
    const bool in_key = std::ranges::count(layouts.after.key, i) != 0;
    if (names[i].empty()) {
      const bool added = !layouts.origins[i] && mapping.query.empty();
      names[i] = add_column(target, column, added, names);
    } else if (const auto& before = layouts.before.columns[*layouts.origins[i]]; before.chosen || column.chosen) {
      key_replaced |= retype_chosen(target, names[i], before, column, in_key) && in_key;
    } else if (before.type != column.type) {
      key_replaced |= retype(target, {names[i], before.type, column.type, in_key}) && in_key;
    } else if (mapping.created && std::ranges::count(moved, i) != 0) {
      narrow(target, names[i], column.type);
    }
    if (names[i].empty()) continue;
    mapping.columns.push_back({column.source, names[i]});
    // A shard that was dropped and has returned may find that the others have narrowed the column meanwhile.
    if (target.is_shared() && !change.resync.empty()) {
      setup::widen_for_shard(mapping, names[i], target.column(names[i]).value().type, column);
    }
  }
  return key_replaced;
}

}  // namespace

bool change_columns(AlteredTarget& target, const DefinitionChange& change, const Layouts& layouts,
                    catalog::OnDdl policy) {
  assert(layouts.origins.size() == layouts.after.columns.size());
  catalog::Mapping& mapping = target.mapping;
  const auto& columns = layouts.after.columns;
  Names names;
  for (const auto& origin : layouts.origins) {
    names.push_back(origin ? setup::target_column(mapping, layouts.before.columns[*origin].source) : "");
  }
  Names dropped;
  for (const catalog::ColumnPair& pair : mapping.columns) {
    if (!contains(names, pair.target)) dropped.push_back(pair.target);
  }
  if (policy == catalog::OnDdl::kEvolve) drop_columns(target, dropped);
  std::vector<std::size_t> moved;
  if (target.shards.empty()) {
    rename_columns(target, layouts, renamed_columns(layouts, names), names);
  } else {
    Names left;
    moved = rename_shard_columns(target, layouts, names, left);
    // A new column may take over one of them.
    std::erase_if(
        left, [&](const auto& name) { return std::ranges::count(columns, name, &setup::TargetColumns::Column::name); });
    if (policy == catalog::OnDdl::kEvolve) drop_columns(target, left);
  }

  bool key_replaced = false;
  const auto follow = [&] { key_replaced = add_and_retype(target, change, layouts, names, moved); };
  // Views are then rebuilt only once, and may compare two columns that both change.
  if (const Names retyped = retyped_columns(target, layouts, names); retyped.size() > 1) {
    setup::without_live_view(mapping, retyped, follow);
  } else {
    follow();
  }
  if (!target.shards.empty()) {
    catalog::update_mapping(mapping);
    setup::place_all_shards(mapping);
    for (catalog::Mapping& stored : catalog::target_mappings(mapping.target)) {
      if (stored.id == mapping.id) mapping.columns = std::move(stored.columns);
    }
  }
  if (!dropped.empty() && policy == catalog::OnDdl::kEvolve) catalog::drop_unused_enum_types();
  return key_replaced;
}

ColumnsInUse columns_in_use(const AlteredTarget& target) {
  ColumnsInUse use;
  for (const auto& row : pg::query(R"(
      SELECT attnum, attname, attnum = ANY (indkey)
      FROM pg_attribute LEFT JOIN pg_index ON indrelid = attrelid AND indisprimary
      WHERE attrelid = $1 AND attnum > 0)",
                                   {target.mapping.target})) {
    if (std::ranges::count(target.mapping.columns, row.text(1), &catalog::ColumnPair::target) != 0) {
      use.written.push_back(row.text(0));
    }
    if (row.boolean(2)) use.in_primary_key.push_back(row.text(0));
  }
  return use;
}

void release_columns(const AlteredTarget& target, const ColumnsInUse& before) {
  const ColumnsInUse now = columns_in_use(target);
  for (const auto& row : pg::query("SELECT attnum, attname, attnotnull, atthasdef FROM pg_attribute "
                                   "WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attidentity = ''",
                                   {target.mapping.target})) {
    const std::string number = row.text(0);
    const std::string alter = "ALTER " + pg::quote_name(row.text(1));
    const bool retired = contains(before.written, number) && !contains(now.written, number);
    const bool was_key = target.mapping.created && contains(before.in_primary_key, number);
    if (row.boolean(2) && (retired || was_key) && !contains(now.in_primary_key, number))
      target.alter(alter + " DROP NOT NULL");
    if (row.boolean(3) && retired) target.alter(alter + " DROP DEFAULT");
  }
}

}  // namespace cdc::ddl
