// The SQL functions that only look: diagnose, peek, trace_row, verify and wait_for. worker/inspect does their work.
#include <array>

#include "extension/call.h"
#include "worker/inspect/diagnose.h"
#include "worker/inspect/peek.h"
#include "worker/inspect/trace_row.h"
#include "worker/inspect/verify.h"
#include "worker/inspect/wait_for.h"
#include "worker/pg/error.h"
#include "worker/pg/process.h"
#include "worker/pg/role.h"
#include "worker/queries/verify.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/timestamp.h>
}

using namespace cdc;

CDC_FUNCTION(cdc_diagnose) {
  constexpr std::array<const char*, 3> kStatusNames{"ok", "warning", "error"};
  for (const source::Finding& finding : inspect::diagnose(catalog::require_source(call.text("source")))) {
    call.add_row({finding.name, kStatusNames.at(static_cast<std::size_t>(finding.status)), finding.detail,
                  finding.fix.empty() ? std::nullopt : std::optional(finding.fix)});
  }
}

CDC_FUNCTION(cdc_peek) {
  const pg::AsRole caller(pg::current_role());
  const std::int64_t max_rows = call.integer("max_rows");
  if (max_rows < 1) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "max_rows must be at least 1, not " + std::to_string(max_rows), "",
                    "Leave it out to get 100 rows.");
  }
  const catalog::Source source = catalog::require_source(call.text("source"));
  inspect::PeekRequest request;
  if (!call.is_null("source_table")) request.table = call.table_name("source_table");
  request.since = call.optional_text("since");
  request.max_rows = static_cast<std::uint64_t>(max_rows);
  inspect::peek(source, request, [&](const inspect::PeekedRow& row) {
    call.add_row({row.op, row.table, row.data, pg::Param(TIMESTAMPTZOID, TimestampTzGetDatum(row.stamp.committed_at)),
                  binlog::to_string(row.stamp.position), row.stamp.gtid});
  });
}

CDC_FUNCTION(cdc_trace_row) {
  const pg::AsRole caller(pg::current_role());
  const Datum key = call.datum("key");
  const inspect::RowTrace trace = inspect::trace_row(call.oid("target"), key);
  call.add_row({trace.in_source, trace.in_target, trace.last_change, trace.verdict});
}

CDC_FUNCTION(cdc_verify) {
  const auto jsonb = [](std::optional<Datum> value) { return pg::Param(JSONBOID, value.value_or(0), !value); };
  if (const auto query = catalog::find_query(call.oid("target"))) {
    return queries::verify(*query, [&](std::string_view problem, auto key, auto query_row, auto result_row) {
      call.add_row({jsonb(key), problem, jsonb(query_row), jsonb(result_row)});
    });
  }
  inspect::verify(call.oid("target"), [&](const inspect::Difference& row) {
    call.add_row({jsonb(row.key), row.problem, jsonb(row.source_row), jsonb(row.target_row)});
  });
}

CDC_FUNCTION(cdc_wait_for) {
  const catalog::Source source = catalog::require_source(call.text("source"));
  inspect::wait_for(source, inspect::deadline_after(call.datum("timeout")));
}
