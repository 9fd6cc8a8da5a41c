// Searches a history table for a time, position or GTID, and checks that the caller may read it.
#include "worker/recovery/recorded.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "worker/catalog/owned.h"
#include "worker/history/tracks.h"
#include "worker/pg/error.h"
#include "worker/pg/owner.h"
#include "worker/schema/numbers.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/rls.h>
}

namespace cdc::recovery {
namespace {

// A table with very many gaps is scanned for an old GTID instead.
constexpr std::size_t kMostSpansBisected = 100;

// A GTID ends in a number, which usually grows in the order of the binlog.
std::uint64_t sequence_number(std::string_view gtid) {
  return schema::parse_number<std::uint64_t>(gtid.substr(gtid.find_last_of(":-") + 1)).value_or(0);
}

}  // namespace

Recorded::Recorded(Oid history) : history_(history) {
  std::vector<catalog::Mapping> mappings;
  for (catalog::HistoryTrack& stored : catalog::tracks_of_history(history)) {
    if (tables_.empty()) mappings = catalog::target_mappings(stored.target);
    const auto found = std::ranges::find(mappings, stored.mapping, &catalog::Mapping::id);
    const catalog::Mapping* mapping = found == mappings.end() ? nullptr : &*found;
    std::vector<catalog::HistorySpan> spans = catalog::spans_of_track(stored.id);
    tables_.push_back({history::Track(std::move(stored), mapping),
                       mapping != nullptr ? std::optional(*mapping) : std::nullopt, std::move(spans)});
  }
  last_id_ = history::last_record(history);
}

IdRange Recorded::ids_of(const catalog::HistorySpan& span) const {
  return {span.first_id, std::max(span.first_id, span.last_id.value_or(last_id_))};
}

std::optional<Stamp> Recorded::first_where(const std::string& source, const std::string& condition,
                                           std::vector<pg::Param> params) const {
  std::vector<std::string> layouts;
  for (const RecordedTable& table : tables_) {
    if (table.track.source != source) continue;
    for (const catalog::HistoryLayout& layout : table.track.layouts) layouts.push_back(std::to_string(layout.id));
  }
  params.emplace_back(layouts);
  const pg::AsOwner owner(history_);
  // Without statistics the planner may expect so few matches that it reads the whole range and sorts it.
  pg::set_scoped("enable_sort", "off");
  pg::set_scoped("jit", "off");
  const std::vector<pg::Record> rows = pg::query(
      "SELECT id, position, gtid, (extract(epoch FROM effective_at - '2000-01-01 00:00+00') * 1000000)::bigint FROM " +
          pg::relation_name(history_) + " WHERE " + condition + " AND layout = ANY ($" + std::to_string(params.size()) +
          "::integer[]) ORDER BY id LIMIT 1",
      params);
  if (rows.empty()) return std::nullopt;
  const pg::Record& row = rows.front();
  return Stamp{row.integer(0), binlog::parse_position(row.text(1)).value_or(binlog::Position{}), row.text(2),
               row.integer(3)};
}

std::optional<Stamp> Recorded::first_in(const std::string& source, IdRange range, Among among) const {
  const std::string only = among == Among::kTransactions ? " AND effective_at IS NOT NULL" : "";
  return first_where(source, "id > $1 AND id <= $2" + only, {range.after, range.last});
}

RecordId Recorded::bisect(const std::string& source, IdRange range, Among among,
                          const std::function<bool(const Stamp&)>& is_late) const {
  while (range.after < range.last) {
    const RecordId middle = range.after + (range.last - range.after) / 2;
    const std::optional<Stamp> next = first_in(source, {middle, range.last}, among);
    if (next && !is_late(*next)) {
      range.after = next->id;
    } else {
      range.last = middle;
    }
  }
  return range.after;
}

std::vector<IdRange> Recorded::binlogs_of(const std::string& source) const {
  std::set<RecordId> breaks{last_id_};
  RecordId first = last_id_;
  for (const RecordedTable& table : tables_) {
    if (table.track.source != source) continue;
    first = std::min(first, table.track.joined_id);
    for (const catalog::HistorySpan& span : table.spans) {
      const bool may_jump = span.ended_by == catalog::SpanEnd::kBinlog || span.ended_by == catalog::SpanEnd::kRemoval;
      if (may_jump && span.last_id) breaks.insert(*span.last_id);
    }
    // The spans that purge_history has removed may have had breaks too.
    breaks.insert(table.track.purged_id);
  }
  std::vector<IdRange> ranges;
  for (const RecordId last : breaks) {
    if (last > first) ranges.push_back({std::exchange(first, last), last});
  }
  return ranges;
}

std::optional<Stamp> Recorded::bisect_for_gtid(const std::string& source, const std::string& gtid) const {
  const auto is_late = [&](const Stamp& stamp) { return sequence_number(stamp.gtid) >= sequence_number(gtid); };
  std::size_t tried = 0;
  for (const RecordedTable& table : tables_) {
    if (table.track.source != source) continue;
    for (auto span = table.spans.rbegin(); span != table.spans.rend() && ++tried <= kMostSpansBisected; ++span) {
      IdRange range = ids_of(*span);
      range.after = bisect(source, range, Among::kTransactions, is_late);
      std::optional<Stamp> found = first_in(source, range, Among::kTransactions);
      if (found && found->gtid == gtid) return found;
    }
  }
  return std::nullopt;
}

std::optional<Stamp> Recorded::scan_for_gtid(const std::string& source, const std::string& gtid) const {
  return first_where(source, "gtid = $1 AND effective_at IS NOT NULL", {gtid});
}

Oid history_of(Oid target) {
  const std::vector<catalog::Mapping> mappings = catalog::target_mappings(target);
  if (!mappings.empty() && mappings.front().history != InvalidOid) return mappings.front().history;
  if (const Oid former = catalog::owned_objects(target).history; former != InvalidOid) return former;
  const std::string name = pg::relation_name(target);
  if (mappings.empty()) {
    throw pg::Error(ERRCODE_UNDEFINED_OBJECT, name + " is not the target of a mapping", "",
                    "The view mysql_cdc.tables lists the targets.");
  }
  throw pg::Error(
      ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "target table " + name + " has no history", "",
      "To record it from now on, run: SELECT mysql_cdc.alter_table(" + pg::quote_text(name) + ", history => true);");
}

void require_privileges(Oid history, const std::vector<std::string>& privileges) {
  if (pg::call([&] { return check_enable_rls(history, InvalidOid, true); }) == RLS_ENABLED) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    "row-level security applies to role " + pg::quoted_role(pg::current_role()) + " on history table " +
                        pg::relation_name(history),
                    "A record that a policy hid would make the result wrong.",
                    "Call it as a role that bypasses row security.");
  }
  const std::string missing = setup::missing_privileges(pg::current_role(), history, privileges);
  if (missing.empty()) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for table " + pg::relation_name(history), "",
                  "Its owner can run: " + setup::grant_sql(missing, history, pg::current_role()));
}

void require_no_lost_records(const Recorded& recorded) {
  const auto knows_oldest = [](const RecordedTable& table) { return table.track.oldest_id != 0; };
  const auto table = std::ranges::find_if(recorded.tables(), knows_oldest);
  if (table == recorded.tables().end() || !history::has_lost_records(table->track)) return;
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "records have been deleted from history table " + pg::relation_name(recorded.history()),
                  "Its oldest record is missing, so the rows that it gave would be incomplete.",
                  "Turn history off and on with mysql_cdc.alter_table(), which writes a new baseline. From then on, "
                  "remove old records with mysql_cdc.purge_history().");
}

std::vector<Oid> histories_of_source(const std::string& source) {
  std::vector<Oid> histories;
  std::set<Oid> seen;
  for (const catalog::HistoryTrack& track : catalog::tracks_of_source(source)) {
    if (seen.insert(track.history).second) histories.push_back(track.history);
  }
  return histories;
}

}  // namespace cdc::recovery
