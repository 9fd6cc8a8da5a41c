// Each round reads the target at the worker's position P, and then the source, up to the high watermark H. The rows
// that differ are suspects. A suspect is reported only if nothing changed it in (P, H]: the binlog has no row event for
// it, and the worker, having passed H, has not written it. The second test covers changes without a row event, such as
// cascades. If the worker does not advance, the range must hold nothing of that kind, or verify raises.
//
// A full row image in the binlog overwrites whatever was wrong with its row. A suspect that changed in any other way
// may still be wrong, so the next round refetches it by its key.
#include "worker/inspect/verify.h"

#include <chrono>
#include <memory>

#include "worker/catalog/connection_options.h"
#include "worker/catalog/tracked.h"
#include "worker/inspect/verify_changes.h"
#include "worker/inspect/verify_counts.h"
#include "worker/inspect/verify_rows.h"
#include "worker/inspect/verify_worker.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/pg/spool.h"
#include "worker/shmem/settings.h"
#include "worker/source/chunks.h"
#include "worker/source/continuity.h"
#include "worker/source/keyless_reader.h"
#include "worker/source/server.h"
#include "worker/sync/wanted_columns.h"

#include "worker/pg/postgres.h"

namespace cdc::inspect {
namespace {

using namespace std::chrono_literals;
using Report = std::function<void(const Difference&)>;

constexpr int kRounds = 3;
constexpr std::size_t kKeysAtOnce = 500;
constexpr auto kBusyPatience = 30s;

[[noreturn]] void cannot_tell(const catalog::Mapping& mapping, const std::string& why, const std::string& obstacle) {
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "cannot tell which rows of " + pg::relation_name(mapping.target) + " are in flight",
                  "The worker has yet to apply " + why + ", and " + obstacle + ".",
                  "Verify again once mysql_cdc.wait_for returns.");
}

[[noreturn]] void definition_changed(const catalog::Mapping& mapping) {
  throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  "the definition or the mapping of " + schema::display(mapping.table) + " has changed",
                  "The worker had not applied the change when the comparison began.",
                  "Verify again once mysql_cdc.wait_for returns.");
}

source::Chunk read_when_free(source::Connection& connection, const source::ChunkRequest& request) {
  const auto deadline = std::chrono::steady_clock::now() + kBusyPatience;
  for (;; connection.pause(100ms)) {
    try {
      return source::read_chunk(connection, request);
    } catch (const source::Error& error) {
      if (error.kind() != source::Error::Kind::kBusy || std::chrono::steady_clock::now() > deadline) throw;
    }
  }
}

// The rows that a round leaves to the next.
struct Remainder {
  RowCounter counter{pg::KeyFilter::kKeep};
  pg::Spool keys;
};

class Comparison {
 public:
  Comparison(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table,
             source::Connection& connection, const Report& report)
      : mapping_(mapping), table_(table), connection_(connection), report_(report), rows_(source, mapping, table) {}

  void run() {
    auto remainder = std::make_unique<Remainder>();
    for (round_ = 1; round_ <= kRounds; ++round_) {
      remainder = run_round(*remainder);
      if (remainder->keys.empty()) break;
    }
  }

 private:
  std::unique_ptr<Remainder> run_round(Remainder& earlier) {
    const WorkerProgress start = read_worker_progress(mapping_);
    RowCounter& both = earlier.counter;
    rows_.scan_target([&](const ComparedRows::Image& image, std::uint64_t version) {
      if (round_ > 1 && !both.may_have(image.identity)) return;
      both.add({.key = image.identity,
                .counts = {.in_target = 1, .versions_before = version},
                .values = {.target_row = image.row}});
    });
    const binlog::Position high_watermark = read_source(earlier.keys, both);

    RowCounter suspects{pg::KeyFilter::kKeep};
    both.drain([&](const CountedRow& row) {
      if ((round_ == 1 || row.counts.asked_again > 0) && is_problem(row)) suspects.add(row);
    });
    auto next = std::make_unique<Remainder>();
    if (suspects.empty()) return next;

    std::optional<std::string> unseen =
        add_changes(connection_, mapping_, table_, start.checkpoint, high_watermark, rows_, suspects);
    if (start.outstanding.scan != 0 || start.outstanding.refetch != 0)
      unseen = "rows that it must read from the source";
    const std::optional<std::string> obstacle =
        await_worker(mapping_, high_watermark, unseen ? Patience::kWhileItMoves : Patience::kBrief);
    require_same_definition(start.checkpoint);
    rows_.scan_target([&](const ComparedRows::Image& image, std::uint64_t version) {
      if (!suspects.may_have(image.identity)) return;
      suspects.add({.key = image.identity, .counts = {.versions_after = version}});
    });

    suspects.drain([&](const CountedRow& row) {
      const RowCounts& counts = row.counts;
      if (counts.in_source + counts.in_target == 0 || counts.whole_changes > 0) return;
      const bool changed = counts.partial_changes > 0 || counts.versions_after != counts.versions_before;
      if (!changed && unseen && obstacle) cannot_tell(mapping_, *unseen, *obstacle);
      // A cascade may have deleted the row from the target after it arrived there, which leaves no row version to
      // compare.
      const bool may_have_gone = unseen && counts.in_target == 0 && rows_.has_key() && round_ < kRounds;
      if (!changed && !may_have_gone) return report(row);
      if (obstacle || row.values.source_key.empty()) return;
      next->counter.add({.key = row.key, .counts = {.asked_again = 1}});
      next->keys.append(row.values.source_key);
    });
    return next;
  }

  // Returns H. The low watermark ensures that the read sees every change that the target was seen to hold.
  binlog::Position read_source(const pg::Spool& keys, RowCounter& counter) {
    source::ChunkRequest request;
    request.table = table_;
    request.wanted = sync::wanted_columns(mapping_, table_);
    request.low_watermark = catalog::load_checkpoint(mapping_.source);
    request.max_rows = shmem::settings.chunk_rows;
    if (!rows_.has_key()) return read_keyless(request, counter);

    binlog::Position high_watermark;
    const auto read_chunk = [&] {
      source::Chunk chunk = read_when_free(connection_, request);
      add_rows(chunk, counter);
      high_watermark = chunk.high_watermark;
      return chunk;
    };
    if (round_ == 1) {
      for (bool exhausted = false; !exhausted;) {
        const source::Chunk chunk = read_chunk();
        request.after = chunk.cursor;
        exhausted = chunk.exhausted;
      }
    }
    const auto read_keys = [&] {
      const auto done = static_cast<std::ptrdiff_t>(read_chunk().keys_done);
      request.keys.erase(request.keys.begin(), request.keys.begin() + done);
    };
    keys.for_each([&](std::string_view key) {
      request.keys.emplace_back(key);
      if (request.keys.size() == kKeysAtOnce) read_keys();
    });
    while (!request.keys.empty()) read_keys();
    return high_watermark;
  }

  binlog::Position read_keyless(const source::ChunkRequest& request, RowCounter& counter) {
    source::KeylessReader reader(connection_.options(), request, {});
    for (bool exhausted = false; !exhausted;) {
      const source::Chunk chunk = reader.wait(pg::check_interrupts);
      add_rows(chunk, counter);
      exhausted = chunk.exhausted;
    }
    return reader.bounds().high_watermark;
  }

  void add_rows(const source::Chunk& chunk, RowCounter& counter) {
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      pg::check_interrupts();
      const std::optional<ComparedRows::Image> image = rows_.from_source(chunk.row(i));
      if (!image) continue;
      const std::string key = rows_.source_key(chunk.row(i));
      counter.add({.key = image->identity,
                   .counts = {.in_source = 1},
                   .values = {.source_key = key, .source_row = image->row}});
    }
  }

  // How many rows of this identity the target should have. The first round's scan meets each source row once, so a
  // count of two means that two source keys are one key in the target, and a row is missing. Later rounds read by key,
  // where two keys that are equal by collation can fetch the same row twice.
  std::uint64_t wanted(const CountedRow& row) const {
    return rows_.has_key() && round_ > 1 ? std::min<std::uint64_t>(row.counts.in_source, 1) : row.counts.in_source;
  }

  std::uint64_t extra(const CountedRow& row) const {
    if (mapping_.on_delete == catalog::OnDelete::kIgnore || row.counts.in_target < wanted(row)) return 0;
    return row.counts.in_target - wanted(row);
  }

  static bool differs(const CountedRow& row) {
    return row.counts.in_source > 0 && row.counts.in_target > 0 && row.values.source_row != row.values.target_row;
  }

  bool is_problem(const CountedRow& row) const {
    return row.counts.in_target < wanted(row) || extra(row) > 0 || differs(row);
  }

  void report(const CountedRow& row) {
    finding_memory_.reset();
    const pg::InMemory in_finding(finding_memory_.get());
    const bool keyed = rows_.has_key();
    const auto json = [&](std::uint64_t count, std::string_view bytes) {
      return count == 0 ? std::nullopt : std::optional(rows_.row_json(keyed ? bytes : row.key));
    };
    const std::optional<Datum> key = keyed ? std::optional(rows_.key_json(row.key)) : std::nullopt;
    const std::optional<Datum> in_source = json(row.counts.in_source, row.values.source_row);
    const std::optional<Datum> in_target = json(row.counts.in_target, row.values.target_row);
    if (differs(row)) report_({"different", key, in_source, in_target});
    for (std::uint64_t i = row.counts.in_target; i < wanted(row); ++i) report_({"missing", key, in_source, {}});
    for (std::uint64_t i = 0; i < extra(row); ++i) report_({"extra", key, {}, in_target});
  }

  void require_same_definition(const source::Checkpoint& start) const {
    const std::optional<catalog::Tracked> tracked = catalog::find_tracked(mapping_.source, mapping_.table);
    const std::vector<catalog::Mapping> mappings = catalog::table_mappings(mapping_.source, mapping_.table);
    const auto is_same = [&](const catalog::Mapping& now) {
      return now.id == mapping_.id && now.columns == mapping_.columns && now.query == mapping_.query &&
             now.on_delete == mapping_.on_delete;
    };
    if (!tracked || tracked->table.columns != table_.columns ||
        schema::key_columns(tracked->table) != schema::key_columns(table_) ||
        std::none_of(mappings.begin(), mappings.end(), is_same) ||
        catalog::load_checkpoint(mapping_.source).server != start.server) {
      definition_changed(mapping_);
    }
  }

  const catalog::Mapping& mapping_;
  const schema::Table& table_;
  source::Connection& connection_;
  const Report& report_;
  ComparedRows rows_;
  pg::Memory finding_memory_{"mysql_cdc verify finding"};
  int round_ = 0;
};

// Lets the worker catch up first: the comparison locks the target, which would block any DDL that it has yet to apply.
void catch_up(const catalog::Mapping& mapping, source::Connection& connection) {
  await_worker(mapping, source::binlog_end(connection), Patience::kBrief);
  if (read_worker_progress(mapping).outstanding.scan != 0) {
    const std::optional<std::string> obstacle = await_worker(mapping, {}, Patience::kWhileItMoves);
    if (obstacle) cannot_tell(mapping, "a copy or resync", *obstacle);
  }
  const source::Continuity continuity = source::continuity(connection, catalog::load_checkpoint(mapping.source));
  if (continuity.kind != source::Continuity::Kind::kContinues) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "the source's server does not continue the worker's position: " + continuity.reason, {},
                    "See mysql_cdc.sources, and verify again once mysql_cdc.wait_for returns.");
  }
}

// One connection at a time serves all the shards that a source has in a route.
class Connections {
 public:
  source::Connection& to(const catalog::Source& source) {
    if (!open_ || source.id != id_) open_.emplace(catalog::connection_options(source), pg::check_interrupts);
    id_ = source.id;
    return *open_;
  }

 private:
  catalog::SourceId id_ = 0;
  std::optional<source::Connection> open_;
};

catalog::Source source_of(const catalog::Mapping& mapping) {
  std::optional<catalog::Source> source = catalog::find_source(mapping.source);
  if (!source) definition_changed(mapping);
  return std::move(*source);
}

void verify_mapping(const catalog::Mapping& mapping, Connections& connections, const Report& report) {
  if (mapping.dropped) {
    if (mapping.shares_target()) return;
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "source table " + schema::display(mapping.table) + " has been dropped",
                    "Its target keeps the rows, and there is nothing to compare them with.");
  }
  const catalog::Source source = source_of(mapping);
  const std::optional<catalog::Tracked> tracked = catalog::find_tracked(mapping.source, mapping.table);
  if (!tracked) definition_changed(mapping);
  try {
    Comparison(source, mapping, tracked->table, connections.to(source), report).run();
  } catch (const values::StaleDefinition&) {
    definition_changed(mapping);
  } catch (const source::Error& error) {
    if (error.kind() == source::Error::Kind::kChanged) definition_changed(mapping);
    throw;
  }
}

}  // namespace

void verify(Oid target, const Report& report) {
  Connections connections;
  const std::vector<catalog::Mapping> mappings = catalog::require_target(target);
  require_full_view(target);
  for (const catalog::Mapping& mapping : mappings) catch_up(mapping, connections.to(source_of(mapping)));
  for (const catalog::Mapping& mapping : catalog::require_target(target)) verify_mapping(mapping, connections, report);
}

}  // namespace cdc::inspect
