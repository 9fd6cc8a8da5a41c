// The query runs as it was written, not as its stages. Marked rows are hidden from it in the way that row security
// hides rows, which also holds on the inner side of an outer join.
#include "worker/queries/verify.h"

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/queries/definition.h"
#include "worker/queries/expression.h"
#include "worker/queries/result_table.h"
#include "worker/setup/rights.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <rewrite/rewriteHandler.h>
#include <rewrite/rewriteManip.h>
#include <tcop/tcopprot.h>
#include <utils/snapmgr.h>
}

namespace cdc::queries {
namespace {

using catalog::ContinuousQuery;

std::string as_object(const std::vector<std::string>& columns) {
  return "(SELECT to_jsonb(o.*) FROM (SELECT " + list(columns, "t.") + ") o)::text";
}

// A sum of floats depends on their order, and a group of citext may show any of its spellings.
std::string comparable(const std::string& column, const ColumnType& type) {
  if (type.oid == FLOAT8OID) return "to_char(t." + column + ", '9.999999999EEEE')";
  if (type.oid == FLOAT4OID) return "to_char(t." + column + ", '9.9999EEEE')";
  return is_loose(type) ? "lower(t." + column + "::text)" : "t." + column;
}

std::string comparison_sql(const ContinuousQuery& query, const Plan& plan) {
  const BagTable table = result_table_of(query);
  std::vector<std::string> compared, key;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    compared.push_back(comparable(table.columns[i], plan.types.at(plan.outputs[i])));
  }
  for (const std::size_t output : plan.key_outputs) key.push_back(table.columns[output]);
  const std::string items = "to_jsonb(ROW(" + list(compared) + ")), " +
                            (plan.has_visible_key ? as_object(key) : "NULL::text") + ", " + as_object(table.columns);
  return "WITH _cdc_differing AS (SELECT sum(w) AS w, min(key)::jsonb AS key, min(data)::jsonb AS data FROM (SELECT "
         "1, " +
         items + " FROM (" + query.definition + ") t (" + list(table.columns) + ") UNION ALL SELECT -1, " + items +
         " FROM " + table.name + " t WHERE " + table.is_current() +
         ") s (w, compared, key, data) GROUP BY compared HAVING sum(w) <> 0)"
         " SELECT coalesce(q.key, r.key), q.data, r.data"
         " FROM (SELECT * FROM _cdc_differing, generate_series(1, w)) q"
         " FULL JOIN (SELECT * FROM _cdc_differing, generate_series(1, -w)) r ON q.key = r.key ORDER BY 1, 2, 3";
}

void hide_marked_rows(const ContinuousQuery& query, const Plan& plan, Query* statement) {
  walk(as_node(statement), [&](Node* node) {
    if (!IsA(node, Query)) return true;
    int index = 0;
    for (RangeTblEntry* entry : items_of<RangeTblEntry>(castNode(Query, node)->rtable)) {
      ++index;
      const auto input = plan.inputs.find(entry->relid);
      if (entry->rtekind != RTE_RELATION || input == plan.inputs.end() || input->second.mark.empty()) continue;
      Node* is_live = analyze_stored(query, "SELECT FROM " + input->second.name + " WHERE " + input->second.is_live)
                          ->jointree->quals;
      pg::call([&] {
        ChangeVarNodes(is_live, 1, index, 0);
        entry->securityQuals = lappend(entry->securityQuals, is_live);
      });
    }
    return true;
  });
}

void run_statement(Query* statement, const std::string& sql, const VisitRow& visit) {
  Receiver receiver(visit);
  DestReceiver* destination = receiver.get();
  pg::call([&] {
    PlannedStmt* planned = pg_plan_query(linitial_node(Query, QueryRewrite(statement)), sql.c_str(), 0, nullptr);
    QueryDesc* running =
        CreateQueryDesc(planned, sql.c_str(), GetActiveSnapshot(), InvalidSnapshot, destination, nullptr, nullptr, 0);
    ExecutorStart(running, 0);
#if PG_VERSION_NUM >= 180000
    ExecutorRun(running, ForwardScanDirection, 0);
#else
    ExecutorRun(running, ForwardScanDirection, 0, true);
#endif
    ExecutorFinish(running);
    ExecutorEnd(running);
    FreeQueryDesc(running);
  });
}

}  // namespace

void verify(const ContinuousQuery& query, const ReportDifference& report) {
  const Oid role = pg::current_role();
  const pg::AsRole caller(role);
  catalog::require_source(catalog::find_source(query.source).value().name);
  const std::string name = pg::relation_name(query.target);
  if (!pg::has_rights_of(role, query.owner)) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied to verify " + name,
                    "Its query runs with the rights of " + pg::quoted_role(query.owner) + ".",
                    "Make the call as that role.");
  }
  if (query.failure.empty() &&
      !catalog::query("SELECT FROM mysql_cdc.query_request WHERE query_id = $1", {query.id}).empty()) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "the result " + name + " is being built", {},
                    "Call mysql_cdc.wait_for() first.");
  }
  const QueryScope scope(query);
  const std::unique_ptr<Plan> plan = plan_query(query);
  const std::string sql = comparison_sql(query, *plan);
  Query* statement = analyze_stored(query, sql);
  hide_marked_rows(query, *plan, statement);
  // The call may follow wait_for in one statement, whose snapshot is older than the result.
  pg::call([] { PushActiveSnapshot(GetLatestSnapshot()); });
  run_statement(statement, sql, [&](TupleTableSlot* slot) {
    pg::call([&] { slot_getallattrs(slot); });
    const auto field = [&](int i) { return slot->tts_isnull[i] ? std::nullopt : std::optional(slot->tts_values[i]); };
    report(!field(1) ? "extra" : !field(2) ? "missing" : "different", field(0), field(1), field(2));
  });
  pg::call([] { PopActiveSnapshot(); });
}

}  // namespace cdc::queries
