// The rows of continuous_query, query_progress and query_request. worker/queries does the work.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::catalog {

using QueryId = int;

// sql/install/14_queries.sql describes the fields.
struct ContinuousQuery {
  QueryId id = 0;
  SourceId source = 0;
  Oid target = 0;
  Oid owner = 0;
  std::string text;
  std::string definition;
  std::string operator_path;
  std::string time_zone;
  std::vector<std::string> columns;
  std::vector<Oid> inputs;
  std::vector<Oid> members;
  OnDelete on_delete = OnDelete::kHard;
  std::string deleted_column;  // empty if the result has no marks
  std::string deleted_at_column;
  std::vector<std::string> indexes;
  std::string signature;
  std::string failure;
  std::string search_path;
  std::string date_style;
};

// Lists are in the order of the ids, in which a query comes after all those whose results it reads.
std::vector<ContinuousQuery> source_queries(SourceId source);
std::vector<ContinuousQuery> queries_reading(Oid relation);            // an input, or a partition of one
std::vector<ContinuousQuery> queries_naming(const std::string& name);  // may return others too
std::optional<ContinuousQuery> find_query(Oid target);

QueryId insert_query(const ContinuousQuery& query);
// Each writes the fields that one kind of caller changes, so that a rename and the worker do not undo each other.
void store_definition(const ContinuousQuery& query);  // text, definition, columns, delete mode and marks
void store_build(const ContinuousQuery& query);       // inputs, members, indexes and signature; counts the build
void delete_query(QueryId id);

void fail_query(const ContinuousQuery& query, const std::string& failure);  // and logs it
void clear_query_failure(QueryId id);
void count_query_work(QueryId id, std::int64_t rows_written, std::chrono::microseconds time);

// The result is `building` from the commit of a request until the commit of a build that began after it.
void request_build(QueryId id, const std::string& reason);
struct BuildRequest {
  QueryId query = 0;
  std::int64_t oldest = 0;
  std::int64_t newest = 0;  // grows with each request
  std::string reason;       // of the oldest
  bool has_failed = false;  // the query
  // An input's first copy has not ended, or its copied indexes, which the query would make a second time, are to come.
  bool awaits_copy = false;
};
std::vector<BuildRequest> build_requests(SourceId source);
void delete_build_requests(QueryId id);

}  // namespace cdc::catalog
