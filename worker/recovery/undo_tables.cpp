// Chooses a history for each table that a transaction wrote, and refuses the undo if one of them has none that will do.
#include "worker/recovery/undo_tables.h"

#include <algorithm>

#include "worker/catalog/ancestors.h"
#include "worker/catalog/tracked.h"
#include "worker/decode/scope.h"
#include "worker/history/recorded_types.h"
#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/source/tables.h"
#include "worker/transform/stored_values.h"

#include "worker/pg/postgres.h"

namespace cdc::recovery {
namespace {

using catalog::HistorySpan;

constexpr const char* kRecordAll = "To be able to undo later transactions, map it with history => true.";

// Unlike an error of PostgreSQL's, it can be caught without a rollback.
struct Refusal : pg::Error {
  using pg::Error::Error;
};

Columns places_of(const schema::Table& table, const std::vector<std::string>& names) {
  Columns places;
  for (const std::string& name : names) {
    if (const auto place = schema::find_column(table, name)) places.push_back(*place);
  }
  return places;
}

void require_exact_column(const TableRecords& records, const schema::Column& column) {
  const catalog::Mapping& mapping = *records.recorded->mapping;
  const history::Track& track = records.recorded->track;
  const std::string name = "column " + schema::quote(column.name) + " of " + track.source_table;
  const std::optional<values::PgType> stored = transform::stored_type(mapping, column.name);
  if (!stored) refuse_undo(name + " has no record", "The mapping leaves it out of the target.");
  const transform::StoredValues values{column, *stored, mapping.settings.time_zone};
  const auto pair = std::ranges::find(mapping.columns, column.name, &catalog::ColumnPair::source);
  const auto* recorded = track.layout_by_id(records.layout).find(track.number_of(pair->target));
  const std::string type = history::recorded_type(*stored);
  const bool was_other_than_text = recorded != nullptr && schema::has_charset(column.type) &&
                                   !history::is_recorded_alike(recorded->type, type) &&
                                   !history::is_recorded_alike(recorded->type, "text");
  if ((values.is_reversible() || values.is_ambiguous()) && !was_other_than_text) return;
  refuse_undo(name + " has no exact record", "It is recorded as " + (was_other_than_text ? recorded->type : type) +
                                                 ", which does not keep MySQL's very text.");
}

}  // namespace

void refuse_undo(const std::string& reason, const std::string& detail, const std::string& hint) {
  throw Refusal(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot undo the transaction: " + reason, detail,
                hint.empty() ? "mysql_cdc.as_of() shows the rows as they were, for a repair by hand." : hint);
}

UndoTables::UndoTables(const catalog::Source& source, const TransactionName& name) : source_(source) {
  const std::optional<Transaction> named =
      name.position ? Transaction{*name.position, 0, std::nullopt} : find_gtid(source.name, name.text);
  std::vector<TableRecords> found;
  for (const Oid history : named ? histories_of_source(source.name) : std::vector<Oid>()) {
    transaction_.position = named->position;
    const Recorded& recorded = histories_.emplace_back(history);
    for (const IdRange binlog : recorded.binlogs_of(source.name)) {
      find_records(recorded, binlog, name.position ? "" : name.text, found);
    }
  }
  if (found.empty()) {
    throw pg::Error(ERRCODE_NO_DATA_FOUND,
                    "source \"" + source.name + "\" has no record of transaction " + name.text + " that can be undone",
                    "It changed no table with history, is not applied yet, was purged, or was recorded by version "
                    "0.1.0. The records of a copy or resync belong to no transaction.",
                    "Take the position or gtid of a history record whose cause is change, cascade or truncate.");
  }
  choose_tables(std::move(found));
}

void UndoTables::find_records(const Recorded& recorded, IdRange binlog, const std::string& gtid,
                              std::vector<TableRecords>& found) {
  const binlog::Position position = transaction_.position;
  const auto bisect = [&](const std::function<bool(const Stamp&)>& is_late) {
    return recorded.bisect(source_.name, binlog, Among::kAllRecords, is_late);
  };
  binlog.after = bisect([&](const Stamp& stamp) { return stamp.position >= position; });
  const std::optional<Stamp> first = recorded.first_in(source_.name, binlog, Among::kAllRecords);
  if (!first || first->position != position || first->effective_at == 0) return;
  if (!gtid.empty() && first->gtid != gtid) return;
  if (transaction_.effective_at != 0 && transaction_.effective_at != first->effective_at) {
    throw pg::Error(ERRCODE_AMBIGUOUS_PARAMETER, "several transactions have position " + binlog::to_string(position),
                    "The source's binlog was reset, or another server took over.", "Pass the GTID instead.");
  }
  const Transaction here = transaction_of(recorded, source_.name, *first);
  if (!transaction_.binlog_ended_at) transaction_ = here;
  // A copy may follow the transaction at the same position.
  binlog.last = bisect([&](const Stamp& stamp) { return stamp.position > position || stamp.effective_at == 0; });

  const pg::AsOwner owner(recorded.history());
  for (const pg::Record& row :
       pg::query("SELECT DISTINCT layout, coalesce(scope, '{}') FROM " + pg::relation_name(recorded.history()) +
                     " WHERE id > $1 AND id <= $2 AND position = $3",
                 {binlog.after, binlog.last, binlog::to_string(position)})) {
    const auto layout = static_cast<int>(row.integer(0));
    for (const RecordedTable& table : recorded.tables()) {
      if (table.track.source != source_.name) continue;
      if (std::ranges::count(table.track.layouts, layout, &catalog::HistoryLayout::id) == 0) continue;
      for (std::string& entry : row.texts(1)) scope_.insert(std::move(entry));
      found.push_back({{}, &table, layout, binlog});
    }
  }
}

// A source table can have several targets. The first one whose records will do is used.
void UndoTables::choose_tables(std::vector<TableRecords> found) {
  if (has_note(decode::kWroteByStatement)) {
    refuse_undo("it was logged in part as statements", "The binlog does not have the rows that those changed.");
  }
  const auto name_then = [](const TableRecords& records) {
    return records.recorded->track.layout_by_id(records.layout).source_table;
  };
  std::map<std::string, std::optional<pg::Error>> problems;
  for (TableRecords& records : found) {
    const auto [problem, is_first] = problems.try_emplace(name_then(records));
    if (!is_first && !problem->second) continue;
    try {
      const std::optional<catalog::Mapping>& mapping = records.recorded->mapping;
      if (!mapping || mapping->dropped) {
        refuse_undo("table " + name_then(records) + (mapping ? " has been dropped" : " is no longer mapped"), "");
      }
      records.table.definition =
          &definitions_.try_emplace(mapping->table, catalog::find_tracked(source_.id, mapping->table).value().table)
               .first->second;
      records.table.key = schema::key_columns(*records.table.definition);
      require_usable(records);
      problem->second.reset();
      tables_.push_back(std::move(records));
    } catch (const Refusal& refusal) {
      problem->second = static_cast<const pg::Error&>(refusal);
    }
  }
  for (const auto& [name, problem] : problems) {
    if (problem) throw pg::Error(*problem);
  }
  for (const std::string& entry : scope_) {
    if (entry.starts_with('(') || problems.contains(entry)) continue;
    refuse_undo("it also changed " + entry + ", which has no record of it",
                "The table was not mapped, had no history, or has had those records removed.", kRecordAll);
  }
  for (const TableRecords& records : tables_) require_privileges(records.recorded->track.history, {"SELECT"});
}

void UndoTables::require_usable(const TableRecords& records) const {
  const history::Track& track = records.recorded->track;
  const schema::Table& definition = *records.table.definition;
  if (track.layout_by_id(records.layout).has_query || !records.recorded->mapping->query.empty()) {
    refuse_undo("table " + track.source_table + " has no exact record",
                "Its history has the results of the mapping's query, and not the table's own rows.");
  }
  if (records.ids.last <= track.purged_id) {
    refuse_undo("its records of " + track.source_table + " have been purged", "");
  }
  if (schema::has_denied_columns(definition)) {
    refuse_undo("some columns of " + track.source_table + " have no record", "The MySQL account may not read them.");
  }
  for (const schema::Column& column : definition.columns) {
    const bool is_in_key = std::ranges::count(records.table.key, &column - definition.columns.data()) != 0;
    if (column.generated == schema::Generated::kNo || is_in_key) require_exact_column(records, column);
  }
  if (has_left_gap(*records.recorded)) {
    refuse_undo("its changes to " + track.source_table + " have no exact record",
                "The binlog did not tell them all, so the table or some rows were read again afterwards.");
  }
}

// Rows are also read again just for their generated columns, which an undo does not write.
bool UndoTables::is_harmless_gap(const RecordedTable& table, const HistorySpan& before) const {
  const auto is_generated = [](const schema::Column& column) { return column.generated != schema::Generated::kNo; };
  const auto definition = table.mapping ? definitions_.find(table.mapping->table) : definitions_.end();
  return before.ended_by == catalog::SpanEnd::kRefetch && definition != definitions_.end() &&
         std::ranges::any_of(definition->second.columns, is_generated);
}

bool UndoTables::was_in_step(const RecordedTable& table) const {
  for (std::size_t i = 0; i < table.spans.size(); ++i) {
    HistorySpan span = table.spans[i];
    if (i + 1 < table.spans.size() && is_harmless_gap(table, span)) span.until = table.spans[i + 1].from;
    if (covers_start(span, transaction_)) return true;
  }
  return false;
}

bool UndoTables::has_left_gap(const RecordedTable& table) const {
  return std::ranges::any_of(table.spans, [&](const HistorySpan& span) {
    return span.ends_in_transaction && span.until.position == transaction_.position &&
           covers_start(span, transaction_) && !is_harmless_gap(table, span);
  });
}

void UndoTables::require_recorded_cascade(const Reference& reference) const {
  const auto has_all = [&](const RecordedTable& table) {
    const auto has_query = [](const catalog::HistoryLayout& layout) { return layout.has_query; };
    return table.mapping && table.mapping->source == source_.id && table.mapping->table == reference.child->name &&
           std::ranges::none_of(table.track.layouts, has_query) && has_whole_transaction(table) &&
           !history::has_lost_records(table.track);
  };
  const auto changed =
      std::ranges::find(tables_, reference.child, [](const auto& each) { return each.table.definition; });
  const auto is_in = [&](const Recorded& recorded) { return std::ranges::any_of(recorded.tables(), has_all); };
  if (changed != tables_.end() ? has_whole_transaction(*changed->recorded) : std::ranges::any_of(histories_, is_in))
    return;
  const std::string child = schema::display(reference.child->name);
  refuse_undo("it may have cascaded to " + child + ", which has no record of that moment",
              "Foreign key " + schema::quote(reference.key->name) + " acts on changes of " +
                  schema::display(reference.key->parent) + ", and MySQL logs nothing for that. " + child +
                  " was not mapped in full with history, or was being copied or resynced.",
              kRecordAll);
}

void UndoTables::find_references(source::Connection& connection) {
  std::set<schema::TableName> related;
  std::string parents;
  for (const TableRecords& records : tables_) {
    const schema::Table& table = *records.table.definition;
    for (const schema::ForeignKey& key : table.foreign_keys) related.insert(key.parent);
    for (const catalog::Tracked& child : catalog::tracked_children(source_.id, table.name))
      related.insert(child.table.name);
    parents += (parents.empty() ? "(" : ", (") + source::literal(table.name.database) + ", " +
               source::literal(table.name.table) + ')';
  }
  for (const source::Row& row :
       connection.query("SELECT DISTINCT table_schema, table_name FROM information_schema.key_column_usage"
                        " WHERE (referenced_table_schema, referenced_table_name) IN (" +
                        parents + ')')) {
    related.insert({row.at(0).value_or(""), row.at(1).value_or("")});
  }
  std::erase_if(related, [&](const schema::TableName& name) { return definitions_.contains(name); });
  const std::vector<schema::TableName> names(related.begin(), related.end());
  std::vector<source::TableResult> results = source::read_tables(connection, names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (results[i].error) {
      refuse_undo("table " + schema::display(names[i]) + ", to which a foreign key leads, cannot be read",
                  std::string(results[i].error->what()) + '.', results[i].error->hint());
    }
    if (results[i].found) definitions_.emplace(names[i], std::move(results[i].found->table));
  }
  for (const auto& [name, table] : definitions_) {
    for (const schema::ForeignKey& key : table.foreign_keys) add_reference(table, key);
  }
}

void UndoTables::add_reference(const schema::Table& child, const schema::ForeignKey& key) {
  const auto parent = definitions_.find(key.parent);
  if (parent == definitions_.end()) return;
  const Reference& reference = references_.emplace_back(Reference{
      &child, &parent->second, &key, places_of(child, key.columns), places_of(parent->second, key.parent_columns)});
  if (reference.child_columns.size() != key.columns.size() || reference.parent_columns.size() != key.columns.size()) {
    refuse_undo("the columns of foreign key " + schema::quote(key.name) + " cannot be read", "");
  }
  for (TableRecords& records : tables_) {
    if (records.table.definition == reference.child) records.table.parents.push_back(&reference);
    if (records.table.definition == reference.parent) records.table.children.push_back(&reference);
  }
}

}  // namespace cdc::recovery
