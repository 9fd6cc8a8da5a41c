// Three steps: find the row's copies and make sure that it is gone for good; delete them; and remove the results' rows
// and the texts that have its values. All in the caller's transaction, so a refusal at any step leaves everything as it
// was.
#include "worker/recovery/erase.h"

#include <algorithm>

#include "worker/catalog/access.h"
#include "worker/catalog/erasures.h"
#include "worker/catalog/queries.h"
#include "worker/catalog/traces.h"
#include "worker/catalog/tracked.h"
#include "worker/history/row_encoder.h"
#include "worker/history/tracks.h"
#include "worker/inspect/trace_row.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/pg/transaction.h"
#include "worker/recovery/erase_results.h"
#include "worker/recovery/erase_texts.h"
#include "worker/recovery/erased_row.h"
#include "worker/recovery/row_records.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/columns.h"
#include "worker/setup/rights.h"
#include "worker/source/error.h"
#include "worker/store/write_observer.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <miscadmin.h>
#include <utils/rls.h>
}

namespace cdc::recovery {
namespace {

// What is to be deleted of the row in one target.
struct RowCopies {
  std::vector<std::pair<Oid, std::string>> rows;  // a table, and a condition
  std::vector<std::string> record_ids;
};

struct RowDelete {
  Oid table = 0;
  std::string sql;
  bool is_marked = false;  // no continuous query reads such a row, so none has to be rebuilt
};

void require_may_erase(const ErasedRow& row) {
  const Oid caller = pg::current_role();
  for (const catalog::SourceId id : row.sources) {
    if (catalog::find_source(id).value().writer != caller || pg::has_rights_of(caller, pg::relation_owner(row.target)))
      continue;
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied to erase in " + pg::relation_name(row.target),
                    "A source's writer may not erase.", "Make the call as the table's owner.");
  }
  for (const Oid table : {row.target, row.history, row.deleted}) {
    if (table == InvalidOid) continue;
    setup::require_may_write(caller, table, {"SELECT", "DELETE"});
    if (pg::call([&] { return check_enable_rls(table, InvalidOid, true); }) != RLS_ENABLED) continue;
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "row security hides rows of " + pg::relation_name(table) + " from you", "They would not be erased.",
                    "Make the call as a role that the policies do not apply to.");
  }
}

// The mappings can change until the locks are held, so the row is looked up once more under them.
std::vector<ErasedRow> lock_rows(Oid target, const std::string& key) {
  for (std::set<catalog::SourceId> locked;;) {
    std::vector<ErasedRow> rows{find_tables(target)};
    require_may_erase(rows.front());
    read_key(rows.front(), key);
    for (ErasedRow& other : in_other_targets(rows.front())) {
      require_may_erase(other);
      rows.push_back(std::move(other));
    }
    std::set<catalog::SourceId> needed;
    for (const ErasedRow& row : rows) needed.insert(row.sources.begin(), row.sources.end());
    if (std::ranges::includes(locked, needed)) return rows;
    for (const catalog::SourceId source : needed) catalog::lock_for_configuration(source);
    locked.merge(needed);
  }
}

[[noreturn]] void refuse_live(const ErasedRow& row, const std::string& detail, const std::string& hint) {
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "the row is live in " + pg::relation_name(row.target),
                  detail, hint);
}

constexpr const char* kDeleteFirst = "Delete it in MySQL, call wait_for, and then erase it.";

// Runs `ask` if MySQL can be asked for the key. It is no error if that fails: erase must also work while MySQL is down.
void try_source(const ErasedRow& row, const JsonValues& key, const std::function<void()>& ask) {
  const auto is_given = [&](const std::string& name) { return key.contains(name) && key.at(name) != "null"; };
  if (!row.mapping || row.key_columns.empty() || !std::ranges::all_of(row.key_columns, is_given)) return;
  try {
    setup::attempt(ask);
  } catch (const source::Error&) {
    return;
  }
}

// What MySQL says of the key. Nothing if it cannot be asked.
std::optional<inspect::RowInSource> ask_source(const ErasedRow& row, const JsonValues& key) {
  if (row.mapping && row.mapping->dropped) return inspect::RowInSource{};
  std::optional<inspect::RowInSource> answer;
  try_source(row, key, [&] { answer = inspect::look_up_in_source(*row.mapping, json_object(key)); });
  return answer;
}

// A hard delete with no history leaves nothing that tells the row's values, but other tables' statements and the
// results of queries may have them.
std::optional<std::string> values_from_binlog(const ErasedRow& row) {
  if (!row.mapping || row.mapping->history != InvalidOid ||
      setup::has_row(row.target, rows_with(row, row.target, row.key)) ||
      (catalog::source_histories(row.mapping->source).empty() && catalog::queries_reading(row.target).empty())) {
    return std::nullopt;
  }
  std::optional<std::string> json;
  try_source(row, row.key, [&] { json = inspect::last_logged_row(*row.mapping, json_object(row.key)); });
  return json;
}

// The condition for the row in each shadow key table of its source table.
std::vector<std::pair<Oid, std::string>> shadow_rows(const ErasedRow& row) {
  std::vector<std::pair<Oid, std::string>> rows;
  const auto tracked = catalog::find_tracked(row.mapping->source, row.mapping->table);
  const std::vector<std::size_t> key = tracked ? schema::key_columns(tracked->table) : std::vector<std::size_t>();
  for (const catalog::Mapping& shadow : catalog::table_mappings(row.mapping->source, row.mapping->table)) {
    if (!shadow.is_internal() || key.size() != row.key_columns.size()) continue;
    ErasedRow in_shadow;
    in_shadow.target = shadow.target;
    for (std::size_t i = 0; i < key.size(); ++i) {
      in_shadow.key_columns.push_back(setup::target_column(shadow, tracked->table.columns[key[i]].name));
      in_shadow.key[in_shadow.key_columns.back()] = row.key.at(row.key_columns[i]);
    }
    const std::string condition = rows_with(in_shadow, shadow.target, in_shadow.key);
    // The target's type of the key may have a spelling that the shadow table's does not accept.
    setup::attempt([&] {
      if (setup::has_row(shadow.target, condition)) rows.emplace_back(shadow.target, condition);
    });
  }
  return rows;
}

// Raises unless the row is gone from MySQL and nothing will write it again. MySQL is asked if it can be; otherwise the
// target has to tell. Returns whether rows that are not marked count as deleted too.
bool require_gone(const ErasedRow& row, const RowRecords& records, const std::string& condition) {
  if (records.has_moved) refuse_live(row, "Its key has changed, and it lives on under the new one.", kDeleteFirst);
  const bool keeps_rows = row.mapping && (row.mapping->on_delete == catalog::OnDelete::kIgnore || row.mapping->dropped);
  const bool looks_live = setup::has_row(row.target, condition + " AND NOT " + row.is_marked);
  const std::optional<inspect::RowInSource> answer = ask_source(row, row.key);
  if (answer && answer->is_live) refuse_live(row, "MySQL has it.", kDeleteFirst);

  // A delete that the binlog never had leaves the row in a shadow key table, also after a resync of the target.
  const auto shadows = answer && !answer->exists ? shadow_rows(row) : std::vector<std::pair<Oid, std::string>>();
  if (answer && row.mapping->is_active() &&
      (answer->has_unapplied_change || (answer->may_cascade && !shadows.empty()))) {
    refuse_live(row, "The worker has yet to apply a change of it.", "Call wait_for, and then erase it.");
  }
  if (looks_live && !keeps_rows) {
    refuse_live(row,
                answer ? "MySQL no longer has it, but the target does." : "The target has it, and it is not marked.",
                !row.mapping ? "Delete it, and then erase it."
                : answer     ? "Call wait_for, or resync if the delete is not in the binlog. Then erase it."
                             : kDeleteFirst);
  }
  if (looks_live && !answer && !row.mapping->dropped && !records.is_deleted) {
    refuse_live(row, "Under ignore only MySQL can tell that a row is deleted, and it cannot be asked for this one.",
                "Try again once the source can be reached, or switch to soft and call wait_for.");
  }
  for (const auto& [shadow, rows] : shadows)
    catalog::execute("DELETE FROM " + pg::relation_name(shadow) + " WHERE " + rows);
  return keeps_rows;
}

RowCopies find_copies(ErasedRow& row) {
  std::vector<Oid> tables{row.target};
  if (row.deleted != InvalidOid) tables.push_back(row.deleted);
  JsonValues stored;
  for (const Oid table : tables) {
    const auto found = pg::query("SELECT to_jsonb(t.*) FROM " + pg::relation_name(table) + " t WHERE " +
                                 rows_with(row, table, row.key) + " LIMIT 1");
    if (!found.empty()) stored = json_members(found.front().text(0));
  }
  const RowRecords records = find_records(row, stored);
  const bool keeps_rows = require_gone(row, records, rows_with(row, row.target, row.key));

  RowCopies copies;
  for (const Oid table : tables) copies.rows.emplace_back(table, rows_with(row, table, row.key));
  for (const JsonValues& key : records.other_keys) {
    const auto answer = keeps_rows ? ask_source(row, key) : std::nullopt;
    const bool is_gone = keeps_rows && (!answer || (!answer->is_live && !answer->has_unapplied_change));
    // A key from before a change of its type may be no value of the column.
    if (setup::attempt([&] { setup::has_row(row.target, rows_with(row, row.target, key)); })) continue;
    row.other_keys.push_back(key);
    for (const Oid table : tables) {
      copies.rows.emplace_back(
          table, rows_with(row, table, key) + (is_gone || table == row.deleted ? "" : " AND " + row.is_marked));
    }
  }
  for (const std::int64_t id : records.ids) copies.record_ids.push_back(std::to_string(id));
  return copies;
}

// MySQL would often take such a key for the row's own, so to find nothing would be misleading.
void require_no_similar_key(const ErasedRow& row) {
  const auto has_similar = [&](Oid table) {
    return table != InvalidOid && setup::has_row(table, rows_with(row, table, row.key, true));
  };
  if (!has_similar(row.target) && !has_similar(row.deleted) && !has_similar_records(row)) return;
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  "no row of " + pg::relation_name(row.target) + " has exactly this key",
                  "One has a key that differs from it in letter case or surrounding spaces.",
                  "Spell the key as the target or its history does.");
}

// While it lives, the caller's SQL has a safe search_path and the formats in which history is written.
class ErasingSession {
 public:
  ErasingSession() : caller_(pg::current_role()) { history::use_stable_formats(); }

 private:
  pg::AsRole caller_;
};

}  // namespace

std::uint64_t erase(Oid target, const std::string& key) {
  pg::call([] { PreventCommandIfReadOnly("erase()"); });
  std::vector<ErasedRow> rows;
  {
    const pg::AsRole caller(pg::current_role());
    rows = lock_rows(target, key);
  }

  RowTexts texts;
  std::vector<RowDelete> deletes;
  std::uint64_t count = 0;
  {
    const ErasingSession session;
    for (ErasedRow& row : rows) {
      const RowCopies copies = find_copies(row);
      texts.take_object(json_object(row.key));
      if (const auto logged = values_from_binlog(row)) texts.take_object(*logged);
      for (const auto& [table, condition] : copies.rows) {
        texts.take_rows(table, condition);
        if (!setup::has_row(table, condition)) continue;
        const bool is_marked = table == row.target && !setup::has_row(table, condition + " AND NOT " + row.is_marked);
        deletes.push_back({table, "DELETE FROM " + pg::relation_name(table) + " WHERE " + condition, is_marked});
      }
      if (copies.record_ids.empty()) continue;
      texts.take_records(row.history, copies.record_ids);
      catalog::note_erasure(row.history, copies.record_ids);
      count += pg::execute("DELETE FROM " + pg::relation_name(row.history) + " WHERE id = ANY ($1::bigint[])",
                           {copies.record_ids});
      history::note_oldest_record(row.history);
    }
  }
  // Triggers and foreign keys act as they would for the caller's own DELETE.
  for (const RowDelete& each : deletes) {
    std::optional<store::ReportedStatements> unread;
    if (each.is_marked) unread.emplace(each.table);
    count += pg::execute(each.sql);
  }

  const ErasingSession session;
  if (count == 0) require_no_similar_key(rows.front());
  texts.note_shared_values(target);
  count += erase_in_results(rows, texts.telling_values());
  texts.erase(rows);
  for (const ErasedRow& row : rows) catalog::log_erasure(row.sources, row.target);
  return count;
}

}  // namespace cdc::recovery
