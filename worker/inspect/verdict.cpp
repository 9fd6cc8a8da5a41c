// The phrases before the colon are documented, so that scripts can rely on them.
#include "worker/inspect/verdict.h"

#include "worker/pg/spi.h"
#include "worker/source/continuity.h"

namespace cdc::inspect {
namespace {

using ContinuityKind = source::Continuity::Kind;

std::string describe(const RowHistory::Event& event) { return event.what + " at " + binlog::to_string(event.position); }

bool continues(const RowFacts& facts) {
  return facts.applied.kind == ContinuityKind::kContinues || facts.applied.kind == ContinuityKind::kFailover;
}

// Why the row's state in the source has not arrived, if that can be the cause.
std::optional<std::string> obstacle(const RowFacts& facts) {
  const RowHistory& history = facts.history;
  const auto is_ahead = [&](const auto& event) { return event && event->position > facts.applied.checkpoint.position; };
  std::string waiting;
  if (!continues(facts)) {
    waiting = "the binlog does not continue the source's position (" + facts.applied.reason + ")";
  } else if (is_ahead(history.last_change)) {
    waiting = "the worker has not reached " + describe(*history.last_change);
  } else if (is_ahead(history.last_unseen)) {
    waiting = "the worker has not reached " + describe(*history.last_unseen);
  } else if (!facts.mapping.failure.empty()) {
    waiting = "the target is behind";
  } else if (facts.syncing) {
    waiting = "a copy or resync of the table has not ended";
  } else {
    return std::nullopt;
  }

  const shmem::State state = facts.status.state;
  if (!facts.mapping.failure.empty()) return waiting + ", since the table has failed: " + facts.mapping.failure;
  if (state == shmem::State::kPaused) return waiting + ", since the source is paused";
  if (state == shmem::State::kRetrying || state == shmem::State::kFailed) {
    return waiting + ", since the source has stopped at an error: " + facts.status.last_error;
  }
  return waiting + "; this is lag, which mysql_cdc.wait_for waits out";
}

std::string repair(const RowFacts& facts) {
  return "; run: SELECT mysql_cdc.resync(" + pg::quote_text(pg::relation_name(facts.mapping.target)) + ");";
}

// For a row that should not be live in the target.
std::string verdict_on_gone(const RowFacts& facts) {
  const auto& last = facts.history.last_change;
  const bool logged = last && last->removes;
  const std::string how = facts.filtered ? "the row does not pass the query"
                          : logged       ? "the row left the source by " + describe(*last)
                                         : "the source does not have the row";
  if (facts.marked) return "marked by soft: " + how + ", and only purge_deleted removes a marked row";
  if (!facts.in_target) return facts.filtered ? "left out by the query: " + how : "in step: neither side has the row";
  if (facts.mapping.on_delete == catalog::OnDelete::kIgnore) return "kept by ignore: " + how;
  if (facts.mapping.dropped) return "kept after DROP: the source's table is gone, and its rows stay in the target";
  if (const auto why = obstacle(facts)) return "the delete is not applied yet: " + *why;
  if (logged || facts.filtered) {
    return "only in the target: " + how + ", so it was written there by hand or kept from earlier" + repair(facts);
  }
  const auto& unseen = facts.history.last_unseen;
  return "gone from the source with no delete in the binlog that is left: it may have been deleted under "
         "sql_log_bin = 0, " +
         (unseen ? "by " + describe(*unseen) + ", " : "") + "or in a purged file, or added to the target by hand" +
         repair(facts);
}

}  // namespace

std::string verdict(const RowFacts& facts) {
  if (!facts.in_source || facts.filtered) return verdict_on_gone(facts);
  const bool live = facts.in_target && !facts.marked;
  if (live && facts.compared && facts.differing.empty()) return "in step: both sides have the row, with equal values";
  if (const auto why = obstacle(facts)) return "the change is not applied yet: " + *why;

  const std::string causes = "; the target was changed by hand, or the source without the binlog";
  if (!live) {
    return std::string("missing from the target: ") +
           (facts.marked ? "the row is marked there" : "it has no such row") + causes +
           ", or the table was not copied" + repair(facts);
  }
  std::string columns;
  for (const std::string& name : facts.differing) columns += (columns.empty() ? "" : ", ") + pg::quote_name(name);
  return "different in the target: " + (facts.compared ? "the values of " + columns : "the table's columns") +
         " differ" + causes + repair(facts);
}

}  // namespace cdc::inspect
