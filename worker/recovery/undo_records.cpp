// Pairs a transaction's records into row changes, and sorts those of all tables by `step`.
#include "worker/recovery/undo_records.h"

#include <algorithm>
#include <set>

#include "worker/catalog/access.h"
#include "worker/decode/scope.h"
#include "worker/history/recorded_types.h"
#include "worker/history/row_encoder.h"
#include "worker/pg/owner.h"
#include "worker/pg/sorter.h"
#include "worker/pg/transaction.h"
#include "worker/recovery/undo_doubts.h"
#include "worker/transform/stored_values.h"
#include "worker/values/allocator.h"
#include "worker/values/time_zone.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::recovery {
namespace {

enum RecordField {
  kRecordId,
  kRecordStep,
  kIsOld,
  kCauseText,
  kIsPartial,
  kIsReplaced,
  kRowKey,
  kInexactColumn,
  kValues
};

class RecordReader {
 public:
  RecordReader(const UndoTables& tables, const TableRecords& records)
      : tables_(tables),
        records_(records),
        track_(records.recorded->track),
        definition_(*records.table.definition),
        sql_({{&track_, track_.layout, records.ids.after, records.ids.last}}) {
    for (std::size_t i = 0; i < definition_.columns.size(); ++i) add_column(i);
    has_replaced_any_ = !catalog::query(
                             "SELECT FROM mysql_cdc.mapping_progress WHERE mapping_id = $1"
                             " AND replaced_values > 0",
                             {track_.mapping})
                             .empty();
  }

  // Adds each change to the sorter, after the number of its step.
  void read(pg::Sorter& changes, std::set<const Reference*>& cascades) {
    RowChange change;
    std::int64_t step = 0;
    bool is_truncate = false;
    bool reads_target = false;
    const bool refers_to_itself =
        std::ranges::any_of(records_.table.parents, [](const Reference* each) { return each->parent == each->child; });
    const auto finish = [&] {
      if (!change.before && !change.after) return;
      if (!change.after) require_all_columns();
      if (change.before && !is_truncate) note_cascades(change, cascades);
      std::string bytes;
      append_ordered(static_cast<std::uint64_t>(step), bytes);
      append_change(change, bytes);
      changes.add(bytes);
    };
    pg::for_each(select(), {}, [&](std::span<const Datum> fields, std::span<const bool> nulls) {
      memory_.reset();
      const std::string_view cause = values::varlena_bytes(fields[kCauseText]);
      if (DatumGetInt64(fields[kRecordStep]) != step) {
        finish();
        step = DatumGetInt64(fields[kRecordStep]);
        is_truncate = cause == "truncate";
        // The rows of a TRUNCATE come in no order, so those that may refer to each other are sorted as a cascade's are.
        change = {&records_.table, cause == "cascade" || (is_truncate && refers_to_itself), std::nullopt, std::nullopt};
      }
      if (is_truncate) require_only_live_rows();
      reads_target = reads_target || (DatumGetBool(fields[kIsOld]) && nulls[kIsReplaced]);
      const pg::InMemory in(memory_.get());
      (DatumGetBool(fields[kIsOld]) ? change.before : change.after) = read_image(fields, nulls);
    });
    finish();
    if (reads_target) require_faithful_target(records_);
  }

 private:
  void add_column(std::size_t place) {
    const catalog::Mapping& mapping = *records_.recorded->mapping;
    const schema::Column& column = definition_.columns[place];
    const auto pair = std::ranges::find(mapping.columns, column.name, &catalog::ColumnPair::source);
    if (pair == mapping.columns.end()) return;  // a generated one
    const int number = track_.number_of(pair->target);
    if (track_.layout_by_id(records_.layout).find(number) == nullptr) {
      const auto added = std::ranges::find_if(track_.layouts, [&](const auto& layout) { return layout.find(number); });
      const std::string initial = added != track_.layouts.end() ? added->find(number)->initial : "";
      if (initial.empty() && column.generated == schema::Generated::kNo) unknown_column_ = column.name;
      if (std::ranges::count(records_.table.key, place) != 0 &&
          (initial.empty() || initial == catalog::kDefaultValue)) {
        refuse_undo("the key of " + track_.source_table + " has changed since",
                    "The records lack the new key's values.");
      }
      if (initial.empty() || initial == catalog::kDefaultValue) return;
    }
    const transform::StoredValues stored{column, transform::stored_type(mapping, column.name).value(),
                                         mapping.settings.time_zone};
    const history::WantedColumn& wanted =
        wanted_.emplace_back(history::WantedColumn{pair->target, history::recorded_type(stored.stored)});
    values_ += ", " + stored.to_plain(sql_.value(wanted));
    places_.push_back(place);
    if (!stored.is_ambiguous()) return;
    const std::string skipped = values::TimeZone(mapping.settings.time_zone).skipped_time_sql(sql_.value(wanted));
    ambiguous_ += ", CASE WHEN " + skipped + " IS NOT NULL THEN " + pg::quote_text(pair->target) + " END";
  }

  // TRUNCATE's records have no step, and no order but that of their ids.
  std::string select() const {
    return "SELECT h.id, coalesce(h.step, h.id), h.op IN ('-U', '-D'), h.cause, h.partial, h.replaced, h.key, "
           "coalesce(" +
           sql_.lossy_column(wanted_) + ambiguous_ + ')' + values_ + sql_.from_where() +
           " AND h.cause IN ('change', 'cascade', 'truncate')" + without_repeated_deletes() + " ORDER BY h.id";
  }

  // A server that logs its cascades logs a row's delete twice if the cascade comes back to that row.
  std::string without_repeated_deletes() const {
    if (!tables_.has_note(decode::kLoggedCascades) || records_.table.key.empty()) return {};
    return " AND (h.op = '-D' AND (SELECT op FROM " + pg::relation_name(track_.history) +
           " WHERE key = h.key AND id + 0 < h.id AND id + 0 > s.base_id ORDER BY id + 0 DESC LIMIT 1) = '-D') IS NOT "
           "TRUE";
  }

  Image read_image(std::span<const Datum> fields, std::span<const bool> nulls) const {
    Image image(definition_.columns.size());
    const schema::Column* suspect = nullptr;
    const schema::Column* unwritable = nullptr;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const schema::Column& column = definition_.columns[places_[i]];
      const std::optional<Datum> datum = nulls[kValues + i] ? std::nullopt : std::optional(fields[kValues + i]);
      const std::optional<MySqlValue> value = datum ? mysql_value(column, *datum) : null_value();
      if (value) image[places_[i]] = *value;
      if (column.generated != schema::Generated::kNo && std::ranges::count(records_.table.key, places_[i]) == 0)
        continue;
      if (!value) unwritable = &column;
      if (may_be_replacement(column, datum)) suspect = &column;
    }

    const auto refuse_column = [&](const std::string& column, const std::string& detail) {
      refuse_undo("column " + schema::quote(column) + " of the row " + describe_row(records_.table, image) +
                      " has no exact record",
                  detail);
    };
    if (DatumGetBool(fields[kIsPartial]) || (nulls[kIsReplaced] && !tables_.was_in_step(*records_.recorded))) {
      refuse_undo("the row " + describe_row(records_.table, image) + " has no exact record",
                  "The binlog does not have all of its values, and the target was not known to have them.");
    }
    if (suspect != nullptr && was_replaced(fields, nulls)) {
      refuse_column(suspect->name,
                    "It may stand for a value that PostgreSQL cannot hold, such as a zero date or a NUL character.");
    }
    if (unwritable != nullptr)
      refuse_column(unwritable->name, "More than one of MySQL's values is recorded like that.");
    if (!nulls[kInexactColumn]) {
      refuse_column(std::string(values::varlena_bytes(fields[kInexactColumn])),
                    "Its type has changed since and cannot hold the value, or time_zone gives two times that value.");
    }
    return image;
  }

  // A value that came from the target is as good as the last record of its row that came from the source.
  bool was_replaced(std::span<const Datum> fields, std::span<const bool> nulls) const {
    if (!nulls[kIsReplaced]) return DatumGetBool(fields[kIsReplaced]);
    if (!has_replaced_any_ || nulls[kRowKey]) return has_replaced_any_;
    const std::vector<pg::Record> earlier =
        pg::query("SELECT replaced OR op IN ('-U', '-D') FROM " + pg::relation_name(track_.history) +
                      " WHERE key = $1 AND id + 0 < $2 AND replaced IS NOT NULL ORDER BY id + 0 DESC LIMIT 1",
                  {pg::Param(JSONBOID, fields[kRowKey]), pg::Param(INT8OID, fields[kRecordId])});
    return earlier.empty() || earlier.front().boolean(0);
  }

  void require_all_columns() const {
    if (unknown_column_.empty()) return;
    refuse_undo("column " + schema::quote(unknown_column_) + " of " + track_.source_table + " has no record",
                "The target did not have it then, and its value for a deleted row is not known.");
  }

  // Under `ignore`, TRUNCATE records the kept rows too, and the track then starts afresh.
  void require_only_live_rows() const {
    const auto begins_here = [&](const catalog::HistorySpan& span) { return span.base_id == records_.ids.last; };
    if (track_.base_id != records_.ids.last && std::ranges::none_of(records_.recorded->spans, begins_here)) return;
    refuse_undo("the rows that it removed from " + track_.source_table + " have no exact record",
                "With on_delete => 'ignore', the records include rows that had been deleted before.");
  }

  static void note_cascades(const RowChange& change, std::set<const Reference*>& cascades) {
    for (const Reference* reference : change.table->children) {
      const schema::Action action = change.after ? reference->key->on_update : reference->key->on_delete;
      const auto is_null = [&](std::size_t column) { return (*change.before)[column].is_null(); };
      if (action != schema::Action::kRestrict && change.changes(reference->parent_columns) &&
          std::ranges::none_of(reference->parent_columns, is_null)) {
        cascades.insert(reference);
      }
    }
  }

  const UndoTables& tables_;
  const TableRecords& records_;
  const history::Track& track_;
  const schema::Table& definition_;
  history::RecordSql sql_;
  std::vector<history::WantedColumn> wanted_;
  Columns places_;  // of those in the definition
  std::string values_;
  std::string ambiguous_;
  std::string unknown_column_;
  bool has_replaced_any_ = false;
  pg::Memory memory_{"mysql_cdc undo record"};
};

}  // namespace

void for_each_change(const UndoTables& tables, const std::function<void(const RowChange&)>& visit) {
  pg::Sorter changes;
  std::set<const Reference*> cascades;
  for (const TableRecords& records : tables.tables()) {
    const pg::AsOwner owner(history::reading_owner(records.recorded->track));
    history::use_stable_formats();
    RecordReader(tables, records).read(changes, cascades);
  }
  if (!tables.has_note(decode::kLoggedCascades)) {
    for (const Reference* reference : cascades) tables.require_recorded_cascade(*reference);
  }
  changes.drain([&](std::string_view bytes) { visit(read_change(bytes.substr(sizeof(std::uint64_t)))); });
}

std::string describe_row(const ChangedTable& table, const Image& image) {
  constexpr std::size_t kLongest = 200;
  std::string values;
  for (std::size_t i = 0; i < image.size() && values.size() < kLongest; ++i) {
    if (!image[i].is_known() || (!table.key.empty() && std::ranges::count(table.key, i) == 0)) continue;
    values +=
        (values.empty() ? "" : ", ") + table.definition->columns[i].name + " = " + image[i].literal.substr(0, kLongest);
  }
  return schema::display(table.definition->name) + " (" + values + ')';
}

}  // namespace cdc::recovery
