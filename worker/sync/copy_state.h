// What sync keeps in memory for each active mapping. A reload may lose all of it, at the cost of some repeated work:
// the progress that must survive is in ActiveMapping::scan and the catalog.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>

#include "worker/binlog/position.h"
#include "worker/catalog/sync_state.h"

namespace cdc::sync {

using Clock = std::chrono::steady_clock;

// For a table with no key: hashes of the rows that no read of the present scan could compare. Nothing means all rows.
using UncomparedRows = std::optional<std::unordered_set<std::size_t>>;

struct CopyState {
  // A refetch by the values of a foreign key, which may match more rows than one chunk holds.
  struct PagedRefetch {
    catalog::Refetch batch;
    std::optional<std::string> cursor;
  };

  bool is_queued = false;        // whether it is in the Scheduler's queue
  bool refetch_has_turn = true;  // refetches and the chunks of a scan alternate, so that neither starves the other

  std::uint64_t round = 0;   // grows whenever a scan begins or repeats
  std::string unsaved_seen;  // see Context::mark_seen; it is stored before each commit
  // The stored refetches up to this id must be done before the delete-missing phase. 0 if there is none left.
  std::int64_t last_required_refetch = 0;
  std::optional<PagedRefetch> paged_refetch;
  UncomparedRows uncompared;

  // After a transient error: when to read again, and the warning that users see meanwhile.
  Clock::time_point not_before{};
  std::string waiting_reason;
  // After an error that DDL may explain: the stream must get this far, and so replay that DDL, before the next read.
  std::optional<binlog::Position> retry_after;
};

}  // namespace cdc::sync
