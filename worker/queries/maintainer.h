// Keeps the continuous queries of one source current, in the worker's transactions. README.md has a query's states.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/queries.h"

namespace cdc::queries {

class RunningQuery;

class Maintainer {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Maintainer(catalog::SourceId source);
  ~Maintainer();

  // Call it in the session's first transaction, before anything is written to a target.
  void load();
  // The source's tables have been altered. That may matter even where no target was.
  void note_ddl() { has_seen_ddl_ = true; }
  // Call it once in each transaction, after the last write to a target. A query's own error fails that query alone.
  void maintain();
  bool has_queries() const { return !entries_.empty(); }
  // When a transaction is wanted even if there is nothing to apply, to look for requests. Never if there is no query.
  std::optional<Clock::time_point> due() const;

 private:
  struct Entry {
    catalog::ContinuousQuery query;
    std::unique_ptr<RunningQuery> running;  // null while it is building, or has failed
    std::optional<catalog::BuildRequest> request{};
    Clock::time_point next_attempt{};
  };
  void read_requests();
  void follow_changes(Entry& entry);
  void or_rebuild(Entry& entry, const std::function<void()>& step);
  bool is_ready(const Entry& entry) const;
  void build(Entry& entry);
  void undo_for_readers(const Entry& entry);

  catalog::SourceId source_;
  std::vector<Entry> entries_;  // each after those whose results it reads
  Clock::time_point requests_read_{};
  bool has_seen_ddl_ = false;
};

// Asks for a build. If this is the worker, the build is a part of the same transaction where it can be.
void request_build(catalog::QueryId query, const std::string& reason);

}  // namespace cdc::queries
