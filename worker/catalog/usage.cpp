// What the mappings of all sources say about one relation, rule or source.
#include "worker/catalog/usage.h"

#include <algorithm>

#include "worker/catalog/access.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/xact.h>
}

namespace cdc::catalog {

bool is_history(Oid relation) {
  return !query("SELECT FROM mysql_cdc.mapping WHERE history = $1::oid LIMIT 1", {relation}).empty();
}

Oid route_target(RuleId route) {
  const auto rows =
      query("SELECT target::oid FROM mysql_cdc.mapping WHERE rule_id = $1 AND target IS NOT NULL LIMIT 1", {route});
  return rows.empty() ? InvalidOid : rows[0].oid(0);
}

bool has_started(SourceId source) {
  if (!query("SELECT FROM mysql_cdc.source_progress WHERE source_id = $1 AND committed_at IS NOT NULL", {source})
           .empty()) {
    return true;
  }
  const auto writers = query(
      "SELECT xmin::text FROM mysql_cdc.mapping WHERE source_id = $1 "
      "UNION SELECT xmin::text FROM mysql_cdc.rule WHERE source_id = $1",
      {source});
  return std::ranges::any_of(writers, [](const pg::Record& row) {
    return !TransactionIdIsCurrentTransactionId(static_cast<TransactionId>(row.integer(0)));
  });
}

void expect_marks(MappingId id) {
  execute("UPDATE mysql_cdc.mapping_progress SET marks_due = syncs_asked WHERE mapping_id = $1", {id});
}

bool marks_are_due(Oid target) {
  return !query(
              "SELECT FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id "
              "WHERE target = $1::oid AND syncs_done < marks_due LIMIT 1",
              {target})
              .empty();
}

std::vector<Mapping> dropped_with_marks_due(SourceId source) {
  std::vector<Mapping> mappings;
  for (const pg::Record& row :
       query("SELECT id, target::oid FROM mysql_cdc.mapping JOIN mysql_cdc.mapping_progress ON mapping_id = id "
             "WHERE source_id = $1 AND dropped AND failure IS NULL AND on_delete = 'soft' AND syncs_done < marks_due",
             {source})) {
    for (Mapping& mapping : target_mappings(row.oid(1))) {
      if (mapping.id == row.integer(0)) mappings.push_back(std::move(mapping));
    }
  }
  return mappings;
}

void settle_marks(MappingId id) {
  execute("UPDATE mysql_cdc.mapping_progress SET marks_due = 0 WHERE mapping_id = $1", {id});
}

}  // namespace cdc::catalog
