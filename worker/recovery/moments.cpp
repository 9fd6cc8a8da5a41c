// Finds the span of each track that covers a moment, and the records up to that moment.
#include "worker/recovery/moments.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include "worker/catalog/connection_options.h"
#include "worker/pg/error.h"
#include "worker/setup/history_spans.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/timestamp.h>
}

namespace cdc::recovery {
namespace {

using catalog::HistorySpan;
using catalog::SpanEnd;

// For the worker to apply what has just been committed, and for MySQL's clock to reach a time taken from PostgreSQL's.
constexpr std::chrono::seconds kLongestWait{2};
constexpr std::chrono::milliseconds kPollInterval{20};

constexpr std::array kEndReasons{"the table was altered",  "some rows had to be read again", "the table had to resync",
                                 "the table failed",       "the binlog did not go on",       "the table was dropped",
                                 "history was turned off", "the mapping was removed"};

TimestampTz applied_until(const catalog::Source& source, TimestampTz wanted) {
  // More transactions may follow with the very same time.
  const auto by_last_commit = [&] { return catalog::last_committed_at(source.id) - 1; };
  TimestampTz known = by_last_commit();
  if (wanted <= known) return known;
  try {
    source::Connection connection(catalog::connection_options(source), pg::check_interrupts);
    const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
    for (setup::SourceTime time = setup::read_source_time(connection);; connection.pause(kPollInterval)) {
      if (time.now < wanted) time = setup::read_source_time(connection);
      const source::Checkpoint applied = catalog::load_checkpoint(source.id);
      const bool has_caught_up = applied.server == connection.identity() && applied.position >= time.binlog_end;
      known = has_caught_up ? std::max(time.now, by_last_commit() + 1) : std::max(known, by_last_commit());
      const bool is_hopeless = has_caught_up ? wanted > time.now + kLongestWait.count() * USECS_PER_SEC : source.paused;
      if (wanted <= known || is_hopeless || std::chrono::steady_clock::now() >= deadline) break;
    }
  } catch (const source::Error&) {
    // What has been applied is still known.
  }
  return known;
}

std::string time_text(TimestampTz time) {
  return pg::call([&] { return timestamptz_to_str(time); });
}

bool covers_time(const HistorySpan& span, TimestampTz time, TimestampTz applied) {
  // Where times have no fraction, a whole second stands for all that was committed within it.
  const bool is_first_second = span.whole_seconds && time == span.from.at - span.from.at % USECS_PER_SEC;
  return (time >= span.from.at || is_first_second) && (span.ended_by ? time < span.until.at : time <= applied);
}

// The spans without those that are empty, and joined across schema changes.
std::vector<HistorySpan> joined_spans(const std::vector<HistorySpan>& spans) {
  std::vector<HistorySpan> joined;
  for (const HistorySpan& span : spans) {
    if (span.ended_by && span.until.position <= span.from.position && span.until.at <= span.from.at) continue;
    if (joined.empty() || joined.back().ended_by != SpanEnd::kSchema) {
      joined.push_back(span);
    } else {
      joined.back().until = span.until;
      joined.back().ended_by = span.ended_by;
    }
  }
  return joined;
}

std::string describe_span(const HistorySpan& span, const catalog::HistoryPoint& applied) {
  const auto describe = [](const catalog::HistoryPoint& point) {
    return time_text(point.at) + " (" + binlog::to_string(point.position) + ')';
  };
  const catalog::HistoryPoint& end = span.ended_by ? span.until : applied;
  return "from " + describe(span.from) + " to " + describe({end.position, std::max(end.at, span.from.at)}) +
         (span.ended_by ? std::string(", when ") + kEndReasons.at(static_cast<std::size_t>(*span.ended_by))
                        : ", which is as far as the source is known to be applied");
}

std::string how_to_cover(const RecordedTable& table) {
  const std::string target = pg::quote_text(pg::relation_name(table.track.target));
  if (!table.spans.empty() && !table.spans.back().ended_by) return "The view mysql_cdc.history_spans lists all spans.";
  if (!table.mapping || table.mapping->dropped) return "The view mysql_cdc.history_spans lists all spans.";
  if (table.mapping->history == InvalidOid) {
    return "To record from now on, run: SELECT mysql_cdc.alter_table(" + target + ", history => true);";
  }
  return "A new span begins when a copy or resync has ended. If none is under way, as after snapshot => false, run: "
         "SELECT mysql_cdc.resync(" +
         target + ");";
}

// A time, or the start of a transaction.
struct Moment {
  std::string text;
  std::function<bool(const RecordedTable&, const HistorySpan&)> is_in;
  std::function<bool(const catalog::HistoryPoint&)> is_past;  // the moment lies after that point
  std::function<bool(const Stamp&)> is_before;                // it lies before that record
  std::function<catalog::HistoryPoint(const RecordedTable&)> applied;
};

[[noreturn]] void throw_not_covered(const RecordedTable& table, const Moment& moment) {
  const std::vector<HistorySpan> spans = joined_spans(table.spans);
  const auto next = std::ranges::find_if(spans, [&](const HistorySpan& span) { return !moment.is_past(span.from); });
  std::string covered;
  if (next != spans.begin()) covered = describe_span(*std::prev(next), moment.applied(table));
  if (next != spans.end()) covered += (covered.empty() ? "" : ", and ") + describe_span(*next, moment.applied(table));
  const std::string subject = table.track.is_shard ? "For " + table.track.source_table + " it" : "It";
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "the history of " + pg::relation_name(table.track.target) + " does not cover " + moment.text,
                  subject + (covered.empty() ? " covers no span yet." : " covers the span " + covered + '.'),
                  how_to_cover(table));
}

// Whether a route did not have the shard at that moment. `after_id` is a record that is known to precede the moment.
bool is_left_out(const RecordedTable& table, const Moment& moment, RecordId after_id) {
  const history::Track& track = table.track;
  if (track.joined_at != 0 && track.joined_id >= after_id &&
      !moment.is_past({track.joined_position, track.joined_at})) {
    return true;
  }
  if (table.mapping && !table.mapping->dropped) return false;
  const auto has_left = [&](const HistorySpan& span) {
    return (span.ended_by == SpanEnd::kDrop || span.ended_by == SpanEnd::kRemoval) && moment.is_past(span.until);
  };
  // A shard that came back in between has a later span that is not empty.
  const auto left = std::ranges::find_if(table.spans.rbegin(), table.spans.rend(), [&](const HistorySpan& span) {
    return has_left(span) || span.from.position != span.until.position;
  });
  return left != table.spans.rend() && has_left(*left);
}

std::vector<history::Slice> slices_of(const Recorded& recorded, const Moment& moment) {
  require_no_lost_records(recorded);
  if (recorded.tables().empty()) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "history table " + pg::relation_name(recorded.history()) + " does not cover " + moment.text,
                    "It covers no span yet. The first begins when the source's worker has copied the table, or has "
                    "written a baseline after the records of version 0.1.0.",
                    "Check that history is on, and call mysql_cdc.wait_for().");
  }
  std::vector<std::pair<const RecordedTable*, const HistorySpan*>> covered;
  std::vector<const RecordedTable*> others;
  std::map<std::string, IdRange> ranges;  // by source: the ids that all its spans share
  for (const RecordedTable& table : recorded.tables()) {
    const auto is_in = [&](const HistorySpan& span) { return moment.is_in(table, span); };
    const auto span = std::ranges::find_if(table.spans.rbegin(), table.spans.rend(), is_in);
    if (span == table.spans.rend()) {
      others.push_back(&table);
      continue;
    }
    covered.emplace_back(&table, &*span);
    const IdRange ids = recorded.ids_of(*span);
    IdRange& shared = ranges.try_emplace(table.track.source, ids).first->second;
    shared = {std::max(shared.after, ids.after), std::min(shared.last, ids.last)};
  }
  for (const RecordedTable* table : others) {
    const auto own = ranges.find(table->track.source);
    if (covered.empty() || !is_left_out(*table, moment, own != ranges.end() ? own->second.after : 0)) {
      throw_not_covered(*table, moment);
    }
  }
  for (auto& [source, range] : ranges)
    range.last = recorded.bisect(source, range, Among::kTransactions, moment.is_before);

  std::vector<history::Slice> slices;
  for (const auto& [table, span] : covered) {
    const IdRange ids = recorded.ids_of(*span);
    const RecordId last_id = std::clamp(ranges.at(table->track.source).last, ids.after, ids.last);
    slices.push_back({&table->track, span->layout, span->base_id, last_id});
  }
  return slices;
}

}  // namespace

AppliedUntil confirm_applied(Oid target, TimestampTz wanted) {
  AppliedUntil applied;
  std::map<catalog::SourceId, bool> is_done;
  for (const catalog::Mapping& mapping : catalog::target_mappings(target)) {
    if (mapping.history == InvalidOid || std::exchange(is_done[mapping.source], true)) continue;
    const catalog::Source source = catalog::find_source(mapping.source).value();
    applied[source.name] = applied_until(source, wanted);
  }
  return applied;
}

std::vector<history::Slice> slices_at(const Recorded& recorded, TimestampTz time, const AppliedUntil& applied) {
  const auto until = [&](const RecordedTable& table) {
    const auto found = applied.find(table.track.source);
    return found != applied.end() ? found->second : std::numeric_limits<TimestampTz>::min();
  };
  return slices_of(
      recorded,
      {time_text(time),
       [&](const RecordedTable& table, const HistorySpan& span) { return covers_time(span, time, until(table)); },
       [&](const catalog::HistoryPoint& point) { return time >= point.at; },
       [&](const Stamp& stamp) { return time < stamp.effective_at; },
       [&](const RecordedTable& table) {
         if (!table.mapping) return catalog::HistoryPoint{};
         return catalog::HistoryPoint{catalog::stored_point(table.mapping->source).position, until(table)};
       }});
}

std::vector<history::Slice> slices_before(const Recorded& recorded, const TransactionName& name) {
  const std::string history = pg::relation_name(recorded.history());
  const std::string source = recorded.tables().empty() ? "" : recorded.tables().back().track.source;
  if (std::ranges::any_of(recorded.tables(), [&](const RecordedTable& each) { return each.track.source != source; })) {
    throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED, "history table " + history + " has records of several sources",
                    "A transaction of one source names no moment of the others.",
                    "Pass a time instead, such as the transaction's committed_at less a microsecond.");
  }
  const std::optional<Transaction> found =
      name.position ? Transaction{*name.position, 0, std::nullopt} : find_gtid(source, name.text, recorded.history());
  // A GTID that no history has lies in no span.
  const Transaction transaction = found.value_or(Transaction{});
  const std::optional<catalog::Source> present = catalog::find_source(source);
  const catalog::HistoryPoint applied = present ? catalog::stored_point(present->id) : catalog::HistoryPoint{};
  const auto is_in = [&](const RecordedTable& /*table*/, const HistorySpan& span) {
    return found && covers_start(span, transaction) && (span.ended_by || transaction.position <= applied.position);
  };
  for (const RecordedTable& table : recorded.tables()) {
    if (std::ranges::count_if(table.spans, [&](const HistorySpan& span) { return is_in(table, span); }) < 2) continue;
    throw pg::Error(ERRCODE_AMBIGUOUS_PARAMETER, "position " + name.text + " occurs more than once in " + history,
                    "The source's binlog was reset, or another server took over.", "Pass the GTID or a time instead.");
  }
  const std::string text =
      found ? "the moment before " + name.text : "GTID " + name.text + ", which no history of its source has";
  return slices_of(
      recorded, {text, is_in, [&](const catalog::HistoryPoint& point) { return transaction.position > point.position; },
                 [&](const Stamp& stamp) { return stamp.position >= transaction.position; },
                 [&](const RecordedTable& /*table*/) { return applied; }});
}

}  // namespace cdc::recovery
