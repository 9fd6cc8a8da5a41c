// A chosen name is stored in the mapping's column pairs, and reused from there. It must not be derived again from the
// order of the columns: shards may order them differently, and DDL may move them.
#include "worker/setup/column_names.h"

#include <algorithm>
#include <set>

#include "worker/catalog/events.h"
#include "worker/catalog/owned.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/schema/text.h"
#include "worker/setup/columns.h"
#include "worker/setup/former_columns.h"
#include "worker/setup/live_view.h"
#include "worker/setup/marks.h"
#include "worker/setup/names.h"
#include "worker/setup/rights.h"
#include "worker/values/types.h"

namespace cdc::setup {
namespace {

using catalog::ColumnPair;
using catalog::Mapping;

// Columns are matched without regard to case, so names must differ by more than that.
class TakenNames {
 public:
  bool has(const std::string& name) const { return names_.contains(values::natural_name(name, true)); }
  bool add(const std::string& name) { return names_.insert(values::natural_name(name, true)).second; }

  std::string add_numbered(const std::string& name) {
    for (int n = 1;; ++n) {
      if (std::string candidate = numbered({"", name}, "", n).name; add(candidate)) return candidate;
    }
  }

 private:
  std::set<std::string> names_;
};

// Not too long, and not the name of a system column.
bool fits_as_it_is(const std::string& name) {
  return values::natural_name(name, true).size() == name.size() && values::natural_name(name, false) == name;
}

std::vector<Mapping> other_shards(const Mapping& mapping) {
  if (!mapping.shares_target() || mapping.target == 0) return {};
  auto shards = catalog::target_mappings(mapping.target);
  std::erase_if(shards, [&](const Mapping& shard) { return shard.id == mapping.id; });
  return shards;
}

// The pairs that the table's columns have, and after them those of the other shards.
std::vector<ColumnPair> known_pairs(const Mapping& mapping, const schema::Table& table) {
  std::vector<ColumnPair> pairs = mapping.columns;
  std::erase_if(pairs, [&](const ColumnPair& pair) { return !schema::find_column(table, pair.source); });
  for (const Mapping& shard : other_shards(mapping))
    pairs.insert(pairs.end(), shard.columns.begin(), shard.columns.end());
  // A new shadow key table lists its columns under the source's names, which may not be valid in PostgreSQL.
  std::erase_if(pairs, [](const ColumnPair& pair) { return values::natural_name(pair.target, false) != pair.target; });
  return pairs;
}

void replace_name(Mapping& mapping, const std::string& from, const std::string& to) {
  if (mapping.deleted_column == from) mapping.deleted_column = to;
  if (mapping.deleted_at_column == from) mapping.deleted_at_column = to;
  for (ColumnPair& pair : mapping.columns) {
    if (pair.target == from) pair.target = to;
  }
}

// `from` is a copy, since it is one of the names that are replaced.
void move_column(Mapping& mapping, const std::string from, const std::string& base, const TargetColumns& layout) {
  TakenNames taken;
  for (const auto& column : columns_of(mapping.target)) taken.add(column.name);
  for (const auto& column : layout.columns) {
    if (fits_as_it_is(column.source)) taken.add(column.name);
  }
  const std::string to = taken.add_numbered(base);
  alter_target(mapping, "RENAME " + pg::quote_name(from) + " TO " + pg::quote_name(to));

  replace_name(mapping, from, to);
  for (Mapping& stored : catalog::target_mappings(mapping.target)) {
    // Another source's worker may be writing to the target.
    if (stored.source != mapping.source) catalog::lock_for_configuration(stored.source);
    replace_name(stored, from, to);
    catalog::update_mapping(stored);
  }
  catalog::record_owned(mapping);
  refresh_live_view(mapping);
  const std::string message = "column " + pg::quote_name(from) + " is now named " + pg::quote_name(to) +
                              ", since a column of " + schema::display(mapping.table) + " needs that name";
  catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema, message);
  pg::notice(message);
}

// Otherwise the source's column would be paired with it by name, and overwrite the values that it keeps.
void move_former_column(const Mapping& mapping, const std::string& column) {
  const auto writes_it = [&](const Mapping& each) {
    return std::ranges::count(each.columns, column, &ColumnPair::target) != 0;
  };
  if (writes_it(mapping) || std::ranges::any_of(other_shards(mapping), writes_it)) return;
  const std::string from = pg::quote_name(column);
  if (!has_row(mapping.target, from + " IS NOT NULL")) return;
  const std::string to = pg::quote_name(new_former_column(mapping.target, column));
  alter_target(mapping, "RENAME " + from + " TO " + to);
  refresh_live_view(mapping);
  catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema,
                     "column " + to + " keeps the former values of " + from);
}

}  // namespace

std::vector<std::string> column_names(const Mapping& mapping, const schema::Table& table) {
  std::vector<std::string> names;
  std::vector<std::size_t> changed;
  for (const schema::Column& column : table.columns) {
    if (!fits_as_it_is(column.name)) changed.push_back(names.size());
    names.push_back(values::natural_name(column.name, mapping.lowercase));
  }
  if (changed.empty()) return names;

  TakenNames taken;
  for (const schema::Column& column : table.columns) {
    if (fits_as_it_is(column.name)) taken.add(column.name);
  }
  const std::vector<ColumnPair> pairs = known_pairs(mapping, table);
  std::vector<std::size_t> unpaired;
  for (const std::size_t i : changed) {
    const auto pair = std::ranges::find(pairs, schema::fold_case(table.columns[i].name),
                                        [](const ColumnPair& each) { return schema::fold_case(each.source); });
    if (pair != pairs.end() && taken.add(pair->target)) {
      names[i] = pair->target;
    } else {
      unpaired.push_back(i);
    }
  }
  for (const ColumnPair& pair : pairs) taken.add(pair.target);
  for (const std::size_t i : unpaired) names[i] = taken.add_numbered(names[i]);
  return names;
}

void make_room_for_columns(Mapping& mapping, const schema::Table& table) {
  const TargetColumns layout = target_columns_of(mapping, table);
  TakenNames needed;
  TakenNames own;
  for (const auto& column : layout.columns) {
    needed.add(column.name);
    if (fits_as_it_is(column.source)) own.add(column.name);
  }
  if (needed.has(mapping.deleted_column)) move_column(mapping, mapping.deleted_column, kOtherDeleted, layout);
  if (needed.has(mapping.deleted_at_column)) move_column(mapping, mapping.deleted_at_column, kOtherDeletedAt, layout);
  for (const auto& column : layout.columns) {
    if (fits_as_it_is(column.source)) continue;
    const std::string present = target_column(mapping, column.source);
    if (own.has(present)) move_column(mapping, present, values::natural_name(column.source, mapping.lowercase), layout);
  }
  // A new shard adds no column to a user's own target, so there the name must stay.
  if (!mapping.created) return;
  for (const std::string& column : former_columns(mapping.target)) {
    if (needed.has(column)) move_former_column(mapping, column);
  }
}

}  // namespace cdc::setup
