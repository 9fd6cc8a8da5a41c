// The checks of a source and its worker. Those of its targets are in diagnose_targets.cpp.
#include "worker/inspect/diagnose.h"

#include <set>

#include "worker/catalog/access.h"
#include "worker/catalog/connection_options.h"
#include "worker/catalog/status.h"
#include "worker/inspect/diagnose_targets.h"
#include "worker/pg/error.h"
#include "worker/pg/transaction.h"
#include "worker/source/checks.h"

#include "worker/pg/postgres.h"

namespace cdc::inspect {
namespace {

using source::Finding;
using Status = Finding::Status;

// MySQL disconnects the older of two replicas with the same server_id, and tells neither who the other is. Returns what
// PostgreSQL knows of such a clash, as a clause, or nothing.
std::string known_clash(const catalog::Source& source) {
  const std::vector<pg::Record> twins = catalog::query(
      R"(SELECT FROM mysql_cdc.source_config c JOIN mysql_cdc.source_progress p ON p.source_id = c.id
         WHERE c.id <> $1 AND c.server_id = $2
           AND p.server = (SELECT server FROM mysql_cdc.source_progress WHERE source_id = $1))",
      {source.id, source.server_id});
  if (!twins.empty()) return "another source of this database reads the same server with the same";
  const std::vector<pg::Record> evictions = catalog::query(
      "SELECT FROM mysql_cdc.event_log WHERE source_id = $1 AND at > now() - interval '5 minutes' AND strpos(message, "
      "$2) > 0",
      {source.id, source::clash_hint(source.server_id)});
  return evictions.empty() ? "" : "another reader with the same has just made the server end the connection";
}

std::vector<Finding> check_source(const catalog::Source& source, std::span<const catalog::Mapping> mappings) {
  source::Subject subject;
  try {
    pg::subtransaction([&] { subject.options = catalog::connection_options(source); });
  } catch (...) {
    const pg::Error error = pg::current_error();
    if (error.sqlstate == ERRCODE_QUERY_CANCELED) throw;
    return {{"connection", Status::kError, error.message, error.hint}};
  }
  subject.call_name = pg::quote_text(source.name);
  subject.server_id = source.server_id;
  subject.clash = known_clash(source);
  subject.checkpoint = catalog::load_checkpoint(source.id);
  std::set<schema::TableName> tables;
  for (const catalog::Mapping& mapping : mappings) tables.insert(mapping.table);
  subject.tables.assign(tables.begin(), tables.end());
  return source::check_server(subject, pg::check_interrupts);
}

Finding check_worker(const catalog::Source& source) {
  const std::string resume = "SELECT mysql_cdc.resume(" + pg::quote_text(source.name) + ");";
  const pg::Record row =
      pg::query("SELECT state, last_error FROM mysql_cdc.sources WHERE source = $1", {source.name}).at(0);
  const std::string state = row.text(0);
  const std::string detail = "the source is " + state + (row.is_null(1) ? "" : ": " + row.text(1));
  if (state == "paused") return {"worker", Status::kWarning, detail, resume};
  if (state == "failed") return {"worker", Status::kError, detail, "Remove the cause, then run: " + resume};
  if (state == "retrying") return {"worker", Status::kError, detail, "Remove the cause; the worker goes on by itself."};
  return {"worker", Status::kOk, detail, {}};
}

Finding check_statements(const catalog::Source& source) {
  const std::vector<pg::Record> last = catalog::query(
      R"(SELECT date_trunc('second', at), message FROM mysql_cdc.event_log
         WHERE source_id = $1 AND kind = 'statement' AND at > now() - interval '1 day' ORDER BY at DESC LIMIT 1)",
      {source.id});
  if (last.empty()) return {"statement_writes", Status::kOk, "no write of the last day was logged as a statement", {}};
  return {"statement_writes", Status::kWarning,
          "writes that are logged as statements make tables resync; the last, at " + last[0].text(0) + ": " +
              last[0].text(1),
          "Remove SET binlog_format from the application, or reconnect it if it connected before the server's "
          "binlog_format was ROW."};
}

}  // namespace

std::vector<Finding> diagnose(const catalog::Source& source) {
  const std::vector<catalog::Mapping> mappings = catalog::source_mappings(source.id);
  std::vector<Finding> findings = check_source(source, mappings);
  findings.push_back(check_worker(source));
  findings.push_back(check_statements(source));
  for (Finding& finding : check_targets(source, mappings)) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace cdc::inspect
