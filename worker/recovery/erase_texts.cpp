// Only the first record of a long statement has all of its text. The others have its beginning, so the copies of a
// statement are found by their position and their first characters.
#include "worker/recovery/erase_texts.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/traces.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/setup/rights.h"

#include "worker/pg/compat.h"

namespace cdc::recovery {
namespace {

// In characters of up to four bytes, of the 1,024 bytes that every copy has.
constexpr const char* kStatementName = "concat(position, ' ', left(statement, 250))";
constexpr std::size_t kMayBeCutBytes = 1020;
// Shorter values are too common to tell a row by, and so are numbers of under six digits.
constexpr std::size_t kShortestTellingValue = 4;

std::string_view text_of(Datum value) {
  const text* detoasted = pg::call([&] { return DatumGetTextPP(value); });
  return {VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted)};
}

// The `value`s in the rows that a query gives as jsonb. Those inside a JSON column or an array count one by one, and a
// route's constants are not the row's.
std::string values_sql(const std::string& objects) {
  return "SELECT item #>> '{}' AS value FROM (" + objects + ") r (object), jsonb_path_query(object - '" +
         catalog::kRouteSourceColumn + "' - '" + catalog::kRouteTableColumn +
         "', 'strict $.**') item WHERE jsonb_typeof(item) IN ('string', 'number')";
}

// Those of the rows' sources, and any other whose owner's rights the caller has.
std::set<catalog::SourceId> sources_to_search(const std::vector<ErasedRow>& rows) {
  std::set<catalog::SourceId> sources;
  for (const ErasedRow& row : rows) sources.insert(row.sources.begin(), row.sources.end());
  for (const catalog::Source& source : catalog::all_sources()) {
    if (pg::has_rights_of(pg::current_role(), source.owner)) sources.insert(source.id);
  }
  return sources;
}

// Those of the rows' sources, and any other that the caller may read and change, as after a cut-over.
std::set<Oid> histories_to_search(const std::vector<ErasedRow>& rows) {
  std::set<Oid> histories;
  for (const ErasedRow& row : rows) {
    if (row.history != InvalidOid) histories.insert(row.history);
    for (const catalog::SourceId source : row.sources) {
      for (const Oid history : catalog::source_histories(source)) histories.insert(history);
    }
  }
  for (const pg::Record& row :
       catalog::query("SELECT oid FROM pg_class WHERE oid IN (SELECT history FROM mysql_cdc.mapping"
                      " UNION SELECT history FROM mysql_cdc.owned_objects)")) {
    if (setup::missing_privileges(pg::current_role(), row.oid(0), {"SELECT", "UPDATE"}).empty()) {
      histories.insert(row.oid(0));
    }
  }
  return histories;
}

void find_statements(Oid history, const ValueFinder& finder, std::set<std::string>& names) {
  const pg::AsOwner owner(history);
  std::string last;
  pg::for_each(std::string("SELECT statement, ") + kStatementName + " FROM " + pg::relation_name(history) +
                   " WHERE statement IS NOT NULL",
               {}, [&](auto values, auto /*nulls*/) {
                 const std::string_view statement = text_of(values[0]);
                 if (statement == last) return;
                 if (finder.is_in(statement)) {
                   names.emplace(text_of(values[1]));
                 } else {
                   last = statement;
                 }
               });
}

void remove_statements(Oid history, const std::vector<std::string>& names) {
  const std::string table = pg::relation_name(history);
  const std::string rows =
      std::string(" WHERE statement IS NOT NULL AND ") + kStatementName + " IN (SELECT unnest($1::text[]))";
  {
    const pg::AsOwner owner(history);
    if (pg::query("SELECT FROM " + table + rows + " LIMIT 1", {names}).empty()) return;
  }
  try {
    setup::require_may_write(pg::current_role(), history, {"SELECT", "UPDATE"});
  } catch (pg::Error& error) {
    error.detail = "Statements in it have values of the row.";
    throw;
  }
  pg::execute("UPDATE " + table + " SET statement = NULL" + rows, {names});
}

// As store::describe_key ends, which every error about a row has.
std::string key_in_errors(const ErasedRow& row) {
  std::vector<std::string> parts;
  for (const auto& constant : row.shard) parts.push_back(constant.second);
  for (const std::string& name : row.key_columns) parts.push_back(row.key.at(name));
  return pg::query("SELECT concat(')=(', string_agg(part #>> '{}', ', '), ')') FROM unnest($1::jsonb[]) part", {parts})
      .at(0)
      .text(0);
}

void erase_in_catalog(catalog::SourceId source, const std::vector<ErasedRow>& rows, const ValueFinder& finder) {
  std::vector<std::pair<std::string, std::string>> keys;
  for (const ErasedRow& row : rows) keys.emplace_back(pg::relation_name(row.target), key_in_errors(row));
  catalog::rewrite_messages(source, [&](const catalog::StoredMessage& message) {
    const auto names_row = [&](const auto& key) {
      return message.target == key.first && message.text.find(key.second) != std::string::npos;
    };
    const bool has_values = finder.is_in(message.text) || std::ranges::any_of(keys, names_row);
    return message.kind != "erase" && has_values ? "the text was removed, since it quoted a row that was erased"
                                                 : message.text;
  });
  const auto has_value = [&](std::string_view bytes) { return finder.is_in(bytes); };
  catalog::forget_prepared_if(source, has_value);
  for (const ErasedRow& row : rows) {
    if (!row.mapping || row.mapping->source != source) continue;
    catalog::forget_lost_keys_if(row.target, has_value);
    for (const catalog::Mapping& mapping : catalog::table_mappings(source, row.mapping->table)) {
      if (catalog::has_scan_key(mapping, has_value)) catalog::forget_scan_keys(mapping, "a row was erased");
    }
  }
}

}  // namespace

void RowTexts::take_values(const std::string& objects, const std::vector<pg::Param>& params) {
  pg::for_each("SELECT DISTINCT value FROM (" + values_sql(objects) + ") own", params,
               [&](auto values, auto /*nulls*/) { values_.emplace(text_of(values[0])); });
}

void RowTexts::take_object(const std::string& json) { take_values("SELECT $1::jsonb", {json}); }

void RowTexts::take_rows(Oid table, const std::string& condition) {
  take_values("SELECT to_jsonb(t.*) FROM " + pg::relation_name(table) + " t WHERE " + condition, {});
}

void RowTexts::take_records(Oid history, const std::vector<std::string>& ids) {
  const std::string records = " FROM " + pg::relation_name(history) + " WHERE id = ANY ($1::bigint[])";
  take_values("SELECT data" + records, {ids});
  for (const pg::Record& row : pg::query(
           std::string("SELECT DISTINCT ") + kStatementName + ", statement" + records + " AND statement IS NOT NULL",
           {ids})) {
    statements_.insert({row.text(0), row.text(1)});
  }
}

void RowTexts::note_shared_values(Oid target) {
  std::vector<std::string> values(values_.begin(), values_.end());
  std::erase_if(values, [](const std::string& value) { return value.size() < kShortestTellingValue; });
  if (values.empty()) return;
  for (const pg::Record& row :
       pg::query("SELECT DISTINCT value FROM (" +
                     values_sql("SELECT to_jsonb(t.*) FROM " + pg::relation_name(target) + " t") +
                     ") others WHERE value IN (SELECT unnest($1::text[]))",
                 {values})) {
    shared_.insert(row.text(0));
  }
}

ValueFinder RowTexts::telling_values() const {
  ValueFinder telling(kShortestTellingValue);
  for (const std::string& value : values_) {
    if (!shared_.contains(value)) telling.add(value);
  }
  return telling;
}

void RowTexts::erase(const std::vector<ErasedRow>& rows) const {
  ValueFinder any(1);
  for (const std::string& value : values_) any.add(value);
  const ValueFinder telling = telling_values();
  // A statement that changed the row ties even a common value to it.
  std::set<std::string> names;
  for (const Statement& statement : statements_) {
    if (statement.text.size() >= kMayBeCutBytes || any.is_in(statement.text)) names.insert(statement.name);
  }
  const std::set<Oid> histories = histories_to_search(rows);
  for (const Oid history : histories) find_statements(history, telling, names);
  for (const Oid history : names.empty() ? std::set<Oid>() : histories) {
    remove_statements(history, {names.begin(), names.end()});
  }
  for (const catalog::SourceId source : sources_to_search(rows)) erase_in_catalog(source, rows, telling);
}

}  // namespace cdc::recovery
