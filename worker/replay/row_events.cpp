// The stream's hottest loop: nothing is allocated for a row but its Datums.
#include "worker/replay/row_events.h"

#include <algorithm>

#include "worker/decode/transactions.h"
#include "worker/dispatch/replaced_keys.h"
#include "worker/pg/transaction.h"
#include "worker/setup/column_grants.h"
#include "worker/sync/read_errors.h"
#include "worker/values/defaults.h"
#include "worker/values/json_patch.h"

namespace cdc::replay {
namespace {

using Kind = binlog::Rows::Kind;

// MariaDB's partial row image can leave out a generated column even if a column that it is computed from has changed: a
// virtual one on every version, and a stored one on 11.8.
bool is_missing_generated(const schema::Table& table, std::span<const binlog::Value> image, std::size_t column) {
  return table.columns[column].generated != schema::Generated::kNo &&
         std::holds_alternative<binlog::Absent>(image[column]);
}

bool lacks_generated_column(const schema::Table& table, std::span<const binlog::Value> image) {
  for (std::size_t column = 0; column < image.size(); ++column) {
    if (is_missing_generated(table, image, column)) return true;
  }
  return false;
}

// Whether the update may have changed such a column, and InnoDB may have cascaded that to the rows that refer to it.
bool may_hide_cascade(const dispatch::Table& table, std::span<const binlog::Value> image) {
  const auto is_missing = [&](std::size_t column) { return is_missing_generated(table.definition(), image, column); };
  return std::ranges::any_of(table.children, [&](const dispatch::Reference& child) {
    return child.key->on_update != schema::Action::kRestrict && std::ranges::any_of(child.parent_columns, is_missing);
  });
}

// Only for integers do different bytes prove a different index key: strings can be equal by collation.
bool are_different_integers(const binlog::Value& a, const binlog::Value& b) {
  const auto differ = [](const auto* x, const auto* y) { return x != nullptr && y != nullptr && *x != *y; };
  return differ(std::get_if<std::int64_t>(&a), std::get_if<std::int64_t>(&b)) ||
         differ(std::get_if<std::uint64_t>(&a), std::get_if<std::uint64_t>(&b));
}

// MariaDB logs a REPLACE as an update, and a partial image then leaves out the columns that were reset to their
// defaults, as if they had not changed. It is recognized by setting every column of a unique key to an equal value.
bool may_be_replace(const dispatch::Table& table, const decode::DecodedRow& row, const binlog::Position& position) {
  // On a table that a foreign key refers to, REPLACE is logged as a delete and an insert.
  const auto refers_by_now = [&](const dispatch::Reference& each) { return !each.child->is_newer_than(position); };
  if (std::ranges::any_of(table.children, refers_by_now)) return false;
  const auto is_absent = [](const binlog::Value& value) { return std::holds_alternative<binlog::Absent>(value); };
  const auto is_set = [&](const schema::IndexPart& part) {
    const std::optional<std::size_t> column = schema::find_column(table.definition(), part.column);
    return column && !is_absent(row.after[*column]) && !are_different_integers(row.before[*column], row.after[*column]);
  };
  const auto is_set_key = [&](const schema::Index& index) {
    const bool is_key = index.kind == schema::Index::Kind::kPrimary || index.kind == schema::Index::Kind::kUnique;
    return is_key && std::ranges::all_of(index.parts, is_set);
  };
  // A unique key on a denied column is not in the definition.
  return std::ranges::any_of(row.after, is_absent) && (schema::has_denied_columns(table.definition()) ||
                                                       std::ranges::any_of(table.definition().indexes, is_set_key));
}

// A column that a partial image leaves out is unchanged in an update, and has its default in an insert.
void fill_in(const schema::Table& table, const decode::DecodedRow& row, Kind kind) {
  if (kind == Kind::kUpdate) return row.fill_in_unchanged();
  for (std::size_t column = 0; column < row.after.size(); ++column) {
    if (!std::holds_alternative<binlog::Absent>(row.after[column])) continue;
    row.after[column] = values::constant_default(table.columns[column], row.arena).value_or(binlog::Absent{});
  }
}

// Only a table map tells how many columns the account may not read. If exclude_columns names fewer, the target would
// lack one in silence.
void require_denied_columns_excluded(const dispatch::Table& table) {
  for (const dispatch::ActiveMapping* active : table.mappings) {
    try {
      if (active->mapping.query.empty()) setup::require_mapped_columns(active->mapping, table.definition());
    } catch (const source::Error&) {
      sync::throw_unreadable(active->mapping);
    }
  }
}

}  // namespace

RowEvents::RowEvents(dispatch::TableRegistry& registry, dispatch::RepairQueue& repairs,
                     dispatch::Dispatcher& dispatcher, cascade::Cascades& cascades)
    : registry_(registry), repairs_(repairs), dispatcher_(dispatcher), cascades_(cascades) {}

void RowEvents::take(const binlog::TableMap& map, const binlog::Format& format, const binlog::Position& position) {
  dispatch::Table* table = registry_.find(map.database, map.table);
  const bool is_decoded =
      table != nullptr && !table->is_newer_than(position) && (!table->mappings.empty() || !table->children.empty());
  decoder_.take_map(map, {table, is_decoded ? &format_of(*table, map, format) : nullptr});
}

const RowEvents::TableFormat& RowEvents::format_of(dispatch::Table& table, const binlog::TableMap& map,
                                                   const binlog::Format& format) {
  TableFormat& known = formats_[&table];
  const bool is_new = !known.layout.is_for(map);
  const bool has_new_labels = is_new && known.layout.update(map, table.tracked.table, format);
  if (const auto& mismatch = known.layout.mismatch()) throw values::StaleDefinition(table.definition().name, *mismatch);
  if (!is_new) return known;

  if (binlog::adopt_column_count(known.layout.get(), table.tracked.table) || has_new_labels) {
    require_denied_columns_excluded(table);
    catalog::store_tracked(registry_.source().id, table.tracked);
  }
  if (has_new_labels) {
    table.reset_converter();
    for (dispatch::ActiveMapping* active : table.mappings)
      repairs_.request_resync(*active, "the binlog shows other ENUM or SET labels");
  }
  known.is_mariadb = format.flavor == schema::Flavor::kMariaDb;
  known.referenced = table.key;
  for (const dispatch::Reference& child : table.children) {
    known.referenced.insert(known.referenced.end(), child.parent_columns.begin(), child.parent_columns.end());
  }
  return known;
}

void RowEvents::take(const binlog::Rows& rows, const values::ChangeSource& change_source,
                     const binlog::Position& position) {
  if (decode::is_stub(rows)) return pass_over(rows, position, "the rows of a prepared XA transaction were not kept");
  decoder_.take_rows(rows, [&](const MappedTable& mapped) {
    if (mapped.format != nullptr) {
      apply_rows(rows, mapped, change_source, position);
    } else if (mapped.table != nullptr && !mapped.table->children.empty() && rows.kind != Kind::kInsert) {
      cascades_.repair_children(*mapped.table, position,
                                schema::display(mapped.table->definition().name) +
                                    " changed before its definition was read, and the change may have cascaded");
    }
  });
}

void RowEvents::pass_over(const binlog::Rows& rows, const binlog::Position& position, const std::string& reason) {
  decoder_.take_rows(rows, [&](const MappedTable& mapped) {
    if (mapped.table != nullptr) repairs_.request_resync_from(*mapped.table, position, reason);
  });
}

void RowEvents::apply_rows(const binlog::Rows& rows, const MappedTable& mapped,
                           const values::ChangeSource& change_source, const binlog::Position& position) {
  dispatch::Table& table = *mapped.table;
  const bool has_before = rows.kind != Kind::kInsert;
  const bool has_after = rows.kind != Kind::kDelete;
  const bool may_cascade = has_before && !table.children.empty() && rows.foreign_key_checks && !rows.cascades_logged;
  if (table.mappings.empty() && !may_cascade) return;

  const std::size_t width = table.definition().columns.size();
  values::Converter& converter = table.converter();
  const auto convert = [&](std::span<const binlog::Value> values) {
    return table.mappings.empty() ? converter.convert(values, mapped.format->referenced) : converter.convert(values);
  };

  // Usually the before image only identifies the row, so converting its key is enough.
  const auto keeps_history = [](const dispatch::ActiveMapping* active) { return active->mapping.history != 0; };
  const bool key_suffices = !table.key.empty() && table.children.empty() && !rows.partial_json &&
                            std::ranges::none_of(table.mappings, keeps_history);
  const auto convert_old = [&](const decode::DecodedRow& row) {
    return key_suffices ? converter.convert(row.before, table.key) : convert(row.before);
  };

  decoder_.for_each_row(mapped.format->layout, rows, [&](const decode::DecodedRow& row) {
    const bool is_partial = has_after && !row.has_all_columns;
    const bool needs_refetch =
        is_partial && has_before && mapped.format->is_mariadb &&
        (may_be_replace(table, row, position) || lacks_generated_column(table.definition(), row.after));
    if (needs_refetch && may_cascade && may_hide_cascade(table, row.after)) {
      cascades_.repair_children(table, position,
                                "the binlog leaves out a generated column of " +
                                    schema::display(table.definition().name) + ", whose change may have cascaded");
    }
    if (is_partial) fill_in(table.definition(), row, rows.kind);
    {
      const pg::InMemory in_batch(dispatcher_.applier().memory());
      const values::Row before = has_before ? convert_old(row) : values::Row{};
      const values::Row after = has_after ? convert(row.after) : values::Row{};
      if (rows.partial_json) values::resolve_patches(before, after, width);
      const values::Row parent = may_cascade ? cascades_.complete(table, before, has_after ? &after : nullptr) : before;
      dispatcher_.dispatch(table, has_before ? &before : nullptr, has_after ? &after : nullptr, change_source,
                           position);
      if (has_after) {
        for (dispatch::ActiveMapping* active : table.mappings) {
          dispatch::claim_key(dispatcher_, *active, row.after, after);
          if (needs_refetch) repairs_.refetch(*active, after);
        }
      }
      if (may_cascade) cascades_.follow(table, parent, has_after ? &after : nullptr, change_source, position);
    }
    dispatcher_.applier().flush_if_full();
    return true;
  });
}

}  // namespace cdc::replay
