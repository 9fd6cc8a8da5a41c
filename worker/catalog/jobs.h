// Jobs: DDL on a table that may take long, and so must not run in the stream's transaction. A job is a row of the table
// `job`, so it commits with the work that asked for it and survives a crash. The source's worker runs it, or has a
// background process run it, as the table's owner, while the table is read and written. A table's jobs run in the order
// in which they were added, and wait_for waits for them. worker/upkeep/README.md has the details.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/sources.h"

namespace cdc::catalog {

// A definition does not name its table, which may be renamed before the job runs.
enum class JobKind {
  kIndex,        // the definition is what follows CREATE INDEX name ON table, such as "(a, b) WHERE NOT is_deleted"
  kUniqueIndex,  // the same; the index refuses rows from some moment of its build on
  // The definition is what follows ALTER TABLE table, such as "VALIDATE CONSTRAINT c". It gives way to the worker, so
  // on a busy table it may never finish if it needs a lock that blocks writes.
  kAlterTable,
  kAnalyze,    // with no name or definition
  kCheckRows,  // for a cut-over, with no definition: see precheck/checks.h
};

struct Job {
  SourceId source = 0;  // whose worker sees to it
  Oid target = 0;       // any table, mapped or not
  JobKind kind = JobKind::kIndex;
  std::string name{};  // not quoted, and unique among the table's jobs; for an index, the index's name
  std::string definition{};
  std::string fallback{};  // for an index: the definition to use instead if a value is too long for the first

  // add_job() ignores the rest.
  std::int64_t id = 0;
  std::string failure{};  // a lasting error, which an event has reported; the job stays, but does not run again
  std::vector<std::string> unfinished{};  // the indexes that an interrupted build has left
  int attempts = 0;
  std::chrono::milliseconds delay{};  // until the next attempt
};

// Replaces the table's job of that name, unless that is the same and has not failed. The caller checks the right to
// alter the table. Outside the worker it must hold lock_for_configuration, which wakes the worker at commit.
void add_job(const Job& job);
std::vector<Job> target_jobs(Oid target);  // those that are waiting, running or have failed, in order
// These also drop what an interrupted build has left. A job that is running then comes to nothing.
void remove_job(Oid target, const std::string& name);
void remove_jobs(SourceId source, Oid target = 0);  // 0: of all tables

// The rest is for those who run jobs and wait for them.

// The first job after that id whose turn has come on its table. Its delay may not have passed.
std::optional<Job> next_job(SourceId source, std::int64_t after);
std::optional<Job> job_if_next(std::int64_t id);  // the job as it is now, if it still is its turn
// These two return false if the job has been removed, and else lock its row.
bool finish_job(std::int64_t id);
bool note_unfinished(std::int64_t id, const std::vector<std::string>& indexes);
void drop_unfinished(const Job& job);
void use_fallback(std::int64_t id);
void postpone_job(std::int64_t id, std::chrono::milliseconds delay);
bool fail_job(std::int64_t id, const std::string& failure);  // false if it has been removed

// The ids of the source's first and last job that is waiting or running; 0 if there is none.
std::int64_t first_open_job(SourceId source);
std::int64_t last_open_job(SourceId source);

}  // namespace cdc::catalog
