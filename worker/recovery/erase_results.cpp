// Finds an erased row in the results of continuous queries, by its key or its values, and deletes it there.
#include "worker/recovery/erase_results.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "worker/catalog/erasures.h"
#include "worker/catalog/queries.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/queries/definition.h"
#include "worker/queries/expression.h"
#include "worker/queries/inputs.h"
#include "worker/queries/result_table.h"
#include "worker/queries/state_tables.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/rights.h"
#include "worker/store/write_observer.h"
#include "worker/values/allocator.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <nodes/parsenodes.h>
#include <utils/lsyscache.h>
}

namespace cdc::recovery {
namespace {

using catalog::ContinuousQuery;

// For each target or result that the row has reached: its keys there, if the table shows them.
using ReachedTables = std::map<Oid, std::vector<JsonValues>>;

// The row's keys under the result's column names, where the query selects a whole key as it is.
std::vector<JsonValues> keys_in_result(const ContinuousQuery& query, const ReachedTables& reached) {
  std::map<std::pair<Oid, std::string>, std::string> selected_as;
  setup::attempt([&] {
    const queries::QueryScope scope(query);
    std::size_t output = 0;
    for (const TargetEntry* entry :
         queries::items_of<TargetEntry>(queries::analyze_stored(query, query.definition)->targetList)) {
      if (entry->resjunk) continue;
      const std::string& column = query.columns.at(output++);
      const char* name = pg::call([&] { return get_attname(entry->resorigtbl, entry->resorigcol, true); });
      if (name != nullptr) selected_as[{queries::table_behind(entry->resorigtbl), name}] = column;
    }
  });
  std::vector<JsonValues> keys;
  for (const auto& [table, table_keys] : reached) {
    for (const JsonValues& key : table_keys) {
      JsonValues renamed;
      for (const auto& [name, json] : key) {
        if (const auto found = selected_as.find({table, name}); found != selected_as.end())
          renamed[found->second] = json;
      }
      if (renamed.size() == key.size()) keys.push_back(std::move(renamed));
    }
  }
  return keys;
}

// The TIDs of the rows among `candidates` that have one of the keys or values.
std::vector<std::string> result_rows_with(Oid table, const std::vector<std::string>& columns,
                                          const std::string& candidates, const std::vector<JsonValues>& keys,
                                          const ValueFinder& finder) {
  ErasedRow in_result;
  in_result.target = table;
  std::string has_key = "false";
  for (const JsonValues& key : keys) has_key += " OR " + rows_with(in_result, table, key);
  std::string fields = "''::text";
  for (const std::string& column : columns) fields += " || concat(" + pg::quote_name(column) + ", ' ') COLLATE \"C\"";
  std::vector<std::string> tids;
  const pg::AsOwner owner(table);
  pg::for_each("SELECT ctid::text, " + fields + ", (" + has_key + ") IS TRUE FROM " + pg::relation_name(table) +
                   " t WHERE " + candidates,
               {}, [&](auto row, auto /*nulls*/) {
                 const auto field = [&](std::size_t i) {
                   return values::varlena_bytes(pg::call([&] { return PointerGetDatum(DatumGetTextPP(row[i])); }));
                 };
                 if (DatumGetBool(row[2]) || finder.is_in(field(1))) tids.emplace_back(field(0));
               });
  return tids;
}

std::uint64_t delete_result_rows(Oid table, const std::vector<std::string>& tids) {
  if (tids.empty()) return 0;
  setup::require_may_write(pg::current_role(), table, {"SELECT", "DELETE"});
  return pg::execute("DELETE FROM " + pg::relation_name(table) + " WHERE ctid = ANY ($1::tid[])", {tids});
}

// The query is gone, so only values can tell the row.
std::uint64_t erase_in_deleted_results(Oid target, const ValueFinder& finder) {
  std::uint64_t count = 0;
  for (const auto& [table, deleted_at_column] : catalog::find_deleted_results(target)) {
    std::vector<std::string> columns;
    for (const store::TargetColumn& column : store::columns_of(table)) {
      // The time of a mark is shared by all the rows of a transaction.
      if (column.name != deleted_at_column) columns.push_back(column.name);
    }
    count += delete_result_rows(table, result_rows_with(table, columns, "true", {}, finder));
  }
  return count;
}

bool is_out_of_date(const ContinuousQuery& query) {
  return !query.failure.empty() ||
         std::ranges::count(catalog::build_requests(query.source), query.id, &catalog::BuildRequest::query) != 0;
}

std::uint64_t erase_in_result(const ContinuousQuery& query, bool is_stale, const std::vector<JsonValues>& keys,
                              const ValueFinder& finder) {
  const std::string is_current = queries::result_table_of(query).is_current();
  if (!is_stale && is_current == "true") return 0;
  if (is_stale) {
    // The build makes them anew.
    if (query.failure.empty()) catalog::request_build(query.id, "a row was erased");
    queries::drop_state_tables(query.id);
  }
  const auto tids =
      result_rows_with(query.target, query.columns, is_stale ? "true" : "NOT (" + is_current + ')', keys, finder);
  std::optional<store::ReportedStatements> unread;
  if (!is_stale) unread.emplace(query.target);
  return delete_result_rows(query.target, tids);
}

}  // namespace

std::uint64_t erase_in_results(const std::vector<ErasedRow>& rows, const ValueFinder& finder) {
  ReachedTables reached;
  std::set<catalog::SourceId> sources;
  for (const ErasedRow& row : rows) {
    sources.insert(row.sources.begin(), row.sources.end());
    std::vector<JsonValues>& keys = reached[row.target];
    keys = row.other_keys;
    keys.push_back(row.key);
    for (JsonValues& key : keys) key.insert(row.shard.begin(), row.shard.end());
  }
  std::uint64_t count = 0;
  for (const ErasedRow& row : rows) count += erase_in_deleted_results(row.target, finder);
  std::set<Oid> stale;
  for (const catalog::SourceId source : sources) {
    // A query comes after those whose results it reads.
    for (const ContinuousQuery& query : catalog::source_queries(source)) {
      if (std::ranges::none_of(query.inputs, [&](Oid input) { return reached.contains(input); })) continue;
      if (is_out_of_date(query) ||
          std::ranges::any_of(query.inputs, [&](Oid input) { return stale.contains(input); })) {
        stale.insert(query.target);
      }
      const std::vector<JsonValues> keys = keys_in_result(query, reached);
      count += erase_in_result(query, stale.contains(query.target), keys, finder);
      reached[query.target] = keys;
    }
  }
  return count;
}

}  // namespace cdc::recovery
