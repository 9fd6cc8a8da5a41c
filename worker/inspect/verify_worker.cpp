// Polls the catalog for a mapping's progress, and gives up on a worker that does not advance.
#include "worker/inspect/verify_worker.h"

#include <chrono>
#include <tuple>
#include <utility>

#include "worker/catalog/access.h"
#include "worker/catalog/status.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"

namespace cdc::inspect {
namespace {

using namespace std::chrono_literals;

// Without a commit for so long, the worker is taken to be stuck, perhaps behind a lock of the caller's own.
constexpr auto kLongestStall = 10s;
constexpr auto kBriefWait = 3s;

struct Progress {
  Outstanding outstanding;
  std::int64_t scans_done = 0;
  std::int64_t first_refetch = 0;
  std::int64_t rows_copied = 0;
};

Progress read_progress(const catalog::Mapping& mapping) {
  const std::vector<pg::Record> rows = catalog::query(
      "SELECT failure, syncs_asked, syncs_done, rows_copied, k.first, k.last FROM mysql_cdc.mapping_progress,"
      " LATERAL (SELECT min(id), max(id) FROM mysql_cdc.sync_pending WHERE mapping_id = $1) k (first, last)"
      " WHERE mapping_id = $1",
      {mapping.id});
  const std::string table = schema::display(mapping.table);
  if (rows.empty()) throw pg::Error(ERRCODE_UNDEFINED_OBJECT, "the mapping of " + table + " was removed meanwhile");
  const pg::Record& row = rows.front();
  if (!row.is_null(0)) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "the mapping of " + table + " has failed", row.text(0),
                    "Remove the cause, and run mysql_cdc.resync on the target.");
  }
  return {.outstanding = {.scan = row.integer(1) > row.integer(2) ? row.integer(1) : 0, .refetch = row.integer(5)},
          .scans_done = row.integer(2),
          .first_refetch = row.integer(4),
          .rows_copied = row.integer(3)};
}

bool has_finished(const Progress& progress, const Outstanding& outstanding) {
  return progress.scans_done >= outstanding.scan &&
         (progress.first_refetch == 0 || progress.first_refetch > outstanding.refetch);
}

std::optional<std::string> obstacle(catalog::SourceId id) {
  const std::optional<catalog::Source> source = catalog::find_source(id);
  if (!source) return "the source has been removed";
  const shmem::Status status = catalog::observe(*source);
  if (status.state == shmem::State::kStarting || status.state == shmem::State::kStreaming) return std::nullopt;
  return "the source is " + std::string(shmem::to_string(status.state)) +
         (status.last_error.empty() ? "" : " (" + status.last_error + ")");
}

}  // namespace

WorkerProgress read_worker_progress(const catalog::Mapping& mapping) {
  source::Checkpoint checkpoint = catalog::load_checkpoint(mapping.source);
  return {std::move(checkpoint), read_progress(mapping).outstanding};
}

std::optional<std::string> await_worker(const catalog::Mapping& mapping, const binlog::Position& position,
                                        Patience patience) {
  std::optional<Outstanding> outstanding;
  std::tuple<binlog::Position, std::int64_t, std::int64_t, std::int64_t> seen;
  const auto began_at = std::chrono::steady_clock::now();
  auto moved_at = began_at;
  pg::Memory memory{"mysql_cdc verify poll"};
  const pg::InMemory in_round(memory.get());
  for (;; pg::wait_for_latch(10ms), memory.reset()) {
    const binlog::Position applied = catalog::load_checkpoint(mapping.source).position;
    const Progress progress = read_progress(mapping);
    if (!outstanding && applied >= position) outstanding = progress.outstanding;
    if (outstanding && has_finished(progress, *outstanding)) return std::nullopt;
    if (std::optional<std::string> reason = obstacle(mapping.source)) return reason;

    const auto now = std::chrono::steady_clock::now();
    const std::tuple state(applied, progress.scans_done, progress.first_refetch, progress.rows_copied);
    if (std::exchange(seen, state) != state) moved_at = now;
    if (patience == Patience::kBrief && now - began_at > kBriefWait) return "the worker lags";
    if (now - moved_at > kLongestStall) return "the worker has committed nothing for ten seconds";
  }
}

}  // namespace cdc::inspect
