// Only a prefix of the records is thinned out, so the rows after any later record stay as they were.
#include "worker/recovery/purge_history.h"

#include <algorithm>
#include <map>

#include "worker/history/history.h"
#include "worker/history/recorded_types.h"
#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/role.h"
#include "worker/recovery/recorded.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type_d.h>
#include <storage/lmgr.h>
}

namespace cdc::recovery {
namespace {

using catalog::HistorySpan;

bool is_wanted(const HistorySpan& span, TimestampTz before) { return !span.ended_by || span.until.at > before; }

// The end of the prefix: all records up to it are older than `before`.
RecordId last_old_record(const Recorded& recorded, TimestampTz before) {
  const std::string time =
      history::has_recovery_columns(recorded.history()) ? "coalesce(effective_at, committed_at)" : "committed_at";
  const RecordId last = history::last_record(recorded.history());
  const pg::Record first_new =
      pg::query("SELECT min(id) FROM " + pg::relation_name(recorded.history()) + " WHERE " + time + " >= $1",
                {pg::Param(TIMESTAMPTZOID, Int64GetDatum(before))})
          .at(0);
  RecordId cut = first_new.is_null(0) ? last : std::min(last, first_new.integer(0) - 1);
  // A resync's records have PostgreSQL's time, and so may seem older than a span before them.
  for (const RecordedTable& table : recorded.tables()) {
    for (const HistorySpan& span : table.spans) {
      if (span.last_id && is_wanted(span, before) && span.until.at > span.from.at) cut = std::min(cut, *span.last_id);
    }
  }
  return cut;
}

// The part of the prefix from which later rows follow, if there is one.
std::optional<history::Slice> needed_slice(const RecordedTable& table, RecordId cut, TimestampTz before) {
  std::optional<history::Slice> slice;
  const auto consider = [&](int layout, RecordId base_id) {
    if (base_id < cut && (!slice || base_id > slice->base_id)) slice = {&table.track, layout, base_id, cut};
  };
  for (const HistorySpan& span : table.spans) {
    const bool is_empty = span.ended_by && span.from.position == span.until.position && span.until.at <= span.from.at;
    if (!is_empty && (is_wanted(span, before) || span.last_id > cut)) consider(span.layout, span.base_id);
  }
  consider(table.track.layout, table.track.base_id);
  return slice;
}

std::string kept_ids_sql(Oid target, const std::vector<history::Slice>& slices, bool has_key) {
  const history::RecordSql records(slices);
  if (has_key) {
    const std::string row = "s.track, " + records.row_name();
    return "SELECT id FROM (SELECT DISTINCT ON (" + row + ") h.id, h.op" + records.from_where() + " ORDER BY " + row +
           ", h.id DESC) last WHERE op IN ('+I', '+U')";
  }
  std::string row = "ROW(s.track";
  for (const store::TargetColumn& column : store::columns_of(target)) {
    row += ", " + records.value({column.name, history::recorded_type(column.type)});
  }
  // Of the records of equal rows, those stay that no record of the other sign cancels.
  return "SELECT id FROM (SELECT id, sign * sum(sign) OVER (PARTITION BY name) AS kept,"
         " row_number() OVER (PARTITION BY name, sign ORDER BY id DESC) AS place"
         " FROM (SELECT h.id, CASE WHEN h.op IN ('+I', '+U') THEN 1 ELSE -1 END AS sign, " +
         row + ")::text COLLATE \"C\" AS name" + records.from_where() + ") signed) counted WHERE place <= kept";
}

std::string delete_sql(Oid target, const Recorded& recorded, RecordId cut, TimestampTz before) {
  std::map<bool, std::vector<history::Slice>> slices;  // by whether they have a key
  for (const RecordedTable& table : recorded.tables()) {
    if (const auto slice = needed_slice(table, cut, before)) {
      slices[!table.track.layout_by_id(slice->layout).key.empty()].push_back(*slice);
    }
  }
  std::string sql = "DELETE FROM " + pg::relation_name(recorded.history()) + " old WHERE id <= " + std::to_string(cut);
  for (const auto& [has_key, part] : slices) {
    sql += " AND NOT EXISTS (SELECT FROM (" + kept_ids_sql(target, part, has_key) + ") kept WHERE kept.id = old.id)";
  }
  return sql;
}

// For each source, its last record in the prefix.
std::map<std::string, Stamp> last_stamps(const Recorded& recorded, RecordId cut) {
  std::map<std::string, Stamp> stamps;
  for (const RecordedTable& table : recorded.tables()) {
    const std::string& source = table.track.source;
    if (stamps.contains(source)) continue;
    const RecordId last = recorded.bisect(source, {0, cut}, Among::kTransactions, [](const Stamp&) { return false; });
    stamps[source] = recorded.first_in(source, {last - 1, last}, Among::kTransactions).value_or(Stamp{});
  }
  return stamps;
}

void shorten_spans(catalog::HistoryTrack track, RecordId cut, TimestampTz before, const Stamp& last_old) {
  // The last span stays, if empty, to say why no later one has begun.
  std::vector<HistorySpan> spans = catalog::spans_of_track(track.id);
  for (HistorySpan& span : spans) {
    const bool is_over = !is_wanted(span, before) && span.last_id.value_or(cut) <= cut;
    if (is_over && span.id != spans.back().id) {
      catalog::delete_spans(track.id, span.id);
    } else if (is_over) {
      span.from = span.until;
      span.whole_seconds = false;
      catalog::store_span(span);
    } else if (span.first_id < cut) {
      if (last_old.id > span.first_id) span.from.position = last_old.position;
      span.from.at = std::max({span.from.at, std::min(before, pg::now()), last_old.effective_at});
      span.first_id = cut;
      catalog::store_span(span);
    }
  }
  track.purged_id = std::max(track.purged_id, cut);
  catalog::store_track(track);
}

}  // namespace

std::uint64_t purge_history(Oid target, TimestampTz before) {
  const pg::AsRole caller(pg::current_role());
  const Oid history = history_of(target);
  require_privileges(history, {"SELECT", "DELETE"});
  history::use_stable_formats();
  // Keeps out another purge, and lets the worker go on.
  pg::call([&] { LockRelationOid(history, ShareUpdateExclusiveLock); });
  const Recorded recorded(history);
  const auto has_lost_records = [](const RecordedTable& table) { return history::has_lost_records(table.track); };
  const bool was_whole = std::ranges::none_of(recorded.tables(), has_lost_records);
  const RecordId cut = last_old_record(recorded, before);
  const std::map<std::string, Stamp> stamps = last_stamps(recorded, cut);
  const std::uint64_t deleted = pg::execute(delete_sql(target, recorded, cut, before));
  if (deleted == 0) return 0;

  // The workers write the same rows of the catalog. They wait only from here on.
  for (const auto& [name, stamp] : stamps) {
    if (const auto source = catalog::find_source(name)) catalog::lock_for_configuration(source->id);
  }
  for (catalog::HistoryTrack& track : catalog::tracks_of_history(history)) {
    const auto stamp = stamps.find(track.source);
    shorten_spans(std::move(track), cut, before, stamp != stamps.end() ? stamp->second : Stamp{});
  }
  if (was_whole) history::note_oldest_record(history);
  return deleted;
}

}  // namespace cdc::recovery
