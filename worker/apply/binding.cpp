// Reads from the catalogs what a TableWriter needs to know of its target and its history table.
#include "worker/apply/binding.h"

#include <algorithm>

#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/transform/native_types.h"
#include "worker/values/extension_types.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <access/transam.h>
#include <utils/lsyscache.h>
}

namespace cdc::apply {
namespace {

std::vector<std::optional<std::size_t>> find_entries(const catalog::Mapping& mapping, const schema::Table& table,
                                                     const store::TargetInfo& target) {
  std::vector<std::optional<std::size_t>> entries(table.columns.size());
  if (!mapping.query.empty()) return entries;
  for (const catalog::ColumnPair& pair : mapping.columns) {
    const std::optional<std::size_t> column = schema::find_column(table, pair.source);
    const auto found = std::ranges::find(target.columns, pair.target, &store::TargetColumn::name);
    if (!column || found == target.columns.end()) continue;
    const schema::Column& source = table.columns[*column];
    if (found->type.oid == values::natural_type(source).oid ||
        (transform::ignores_case(source) && values::is_citext(found->type.oid))) {
      entries[*column] = found - target.columns.begin();
    }
  }
  return entries;
}

// For each unique index of the source other than its key: the entries of a target row that hold its columns, after a
// route's constants. Indexes with a column that does not reach the target unchanged are left out.
std::vector<std::vector<std::size_t>> find_unique_entries(const schema::Table& table, std::size_t constants,
                                                          std::span<const std::optional<std::size_t>> entry_of) {
  std::vector<std::vector<std::size_t>> sets;
  for (const schema::Index& index : table.indexes) {
    if (index.kind != schema::Index::Kind::kUnique || &index == schema::key_index(table)) continue;
    std::vector<std::size_t> entries;
    while (entries.size() < constants) entries.push_back(entries.size());
    for (const schema::IndexPart& part : index.parts) {
      const std::optional<std::size_t> column = schema::find_column(table, part.column);
      if (column && entry_of[*column]) entries.push_back(*entry_of[*column]);
    }
    if (entries.size() == constants + index.parts.size()) sets.push_back(std::move(entries));
  }
  return sets;
}

// A nondeterministic collation takes different strings as equal, and so may an operator class that is not built in.
bool may_equate_values(const store::KeyOrder& order) {
  return order.less_than >= FirstGenbkiObjectId ||
         (order.collation != InvalidOid && !pg::call([&] { return get_collation_isdeterministic(order.collation); }));
}

history::Recording prepare_recording(const catalog::Mapping& mapping, const store::TargetInfo& target) {
  history::Recording recording(mapping.history, target.columns, target.key);
  std::vector<std::string> key;
  for (const std::size_t entry : target.key) key.push_back(target.columns[entry].name);
  if (const auto track = history::note_layout(mapping, key)) {
    recording.layout = track->layout;
    recording.lacks_oldest_id = track->oldest_id == 0;
  }
  recording.source_table = schema::display(mapping.table);
  return recording;
}

}  // namespace

Binding::Binding(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table) {
  Relation relation = store::open_target(mapping.target);
  watch.add(mapping.target);
  projection.emplace(source, mapping, table, relation);
  store::TargetInfo& target = destination.target;
  target = store::inspect_target(relation, {projection->attributes(), projection->key(), projection->constants(),
                                            mapping.deleted_column, mapping.deleted_at_column});
  store::close_target(relation);
  for (const Oid member : target.members) watch.add(member);
  if (target.by_sql && target.key.empty()) {
    throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "target table " + target.name + " needs a source table with a key",
                    "Its rows lie elsewhere, where a change may be applied twice after a crash.",
                    "Give " + schema::display(table.name) + " a primary key, or map it to an ordinary table.");
  }
  if (mapping.history != InvalidOid) {
    destination.history = std::make_unique<history::Recording>(prepare_recording(mapping, target));
    for (const Oid member : destination.history->table.members) watch.add(member);
    // They may read the target, so each row must be written whole before its record.
    target.has_triggers |= destination.history->table.has_triggers;
  }
  destination.mapping = mapping.id;
  destination.on_delete = mapping.on_delete;
  destination.writer = mapping.is_internal() ? InvalidOid : source.writer;

  entry_of = find_entries(mapping, table, target);
  if (mapping.on_delete != catalog::OnDelete::kIgnore) {
    destination.unique_in_source = find_unique_entries(table, target.constants, entry_of);
  }
  source_table.key = schema::key_columns(table);
  source_table.columns.resize(table.columns.size());
  for (const std::size_t column : source_table.key) {
    store::TargetColumn& part = source_table.columns[column];
    part.name = table.columns[column].name;
    part.type = values::natural_type(table.columns[column]);
    part.plain_output = store::plain_output(part.type.oid);
    pg::call([&] { get_typlenbyval(part.type.oid, &part.length, &part.by_value); });
  }
  std::vector<std::size_t> lossy;
  for (const store::KeyOrder& order : target.order) {
    if (projection->may_merge_values(order.entry) || may_equate_values(order)) lossy.push_back(order.entry);
  }
  if (lossy.empty()) return;
  const auto is_safe_if_ascii = [&](std::size_t entry) {
    const auto column = std::ranges::find(entry_of, entry);
    return column != entry_of.end() && values::is_citext(target.columns[entry].type.oid) &&
           transform::ignores_all_ascii_case(table.columns[column - entry_of.begin()]);
  };
  if (!std::ranges::all_of(lossy, is_safe_if_ascii)) lossy.clear();
  destination.lossy_key = std::make_unique<LossyKey>(LossyKey{mapping, source_table, std::move(lossy)});
}

values::Row Binding::source_key_of(const values::Row& row) const {
  const values::Row key = values::absent_row(entry_of.size());
  for (const std::size_t column : source_table.key) {
    if (!entry_of[column]) continue;
    key.values[column] = row.values[*entry_of[column]];
    key.cells[column] = row.cells[*entry_of[column]];
  }
  return key;
}

}  // namespace cdc::apply
