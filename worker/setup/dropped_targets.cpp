// The work of the sql_drop event trigger. It runs for any role's DROP, and must not fail one that concerns no target.
#include "worker/setup/dropped_targets.h"

#include <string>

#include "worker/catalog/access.h"
#include "worker/catalog/enum_types.h"
#include "worker/catalog/events.h"
#include "worker/catalog/owned.h"
#include "worker/catalog/rules.h"
#include "worker/catalog/upkeep.h"
#include "worker/catalog/version.h"
#include "worker/pg/error.h"
#include "worker/setup/tracking.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_class.h>
}

namespace cdc::setup {
namespace {

using catalog::EventKind;

constexpr const char* kDropped =
    " FROM pg_event_trigger_dropped_objects() d JOIN mysql_cdc.mapping m ON d.objid IN (m.target, m.history)"
    " WHERE d.classid = $1 AND d.objsubid = 0";

// Removes the mappings of the dropped targets. Returns whether any was a user's table, and not a shadow key table.
bool forget_targets(catalog::SourceId source) {
  bool unmapped = false;
  for (const pg::Record& row :
       catalog::query(std::string("SELECT m.id, m.kind, m.rule_id, d.object_identity") + kDropped +
                          " AND d.objid = m.target AND m.source_id = $2 ORDER BY 4, 1",
                      {RelationRelationId, source})) {
    const catalog::KindTraits& kind = catalog::traits_of(catalog::parse_kind(row.text(1)));
    if (kind.shares_target) {
      catalog::delete_rule(static_cast<catalog::RuleId>(row.integer(2)));
    } else {
      catalog::delete_mapping(static_cast<catalog::MappingId>(row.integer(0)));
    }
    if (kind.is_internal) continue;
    unmapped = true;
    catalog::log_event(source, 0, EventKind::kMapping,
                       "target " + row.text(3) + " was dropped, which removed its mapping");
  }
  return unmapped;
}

void forget_histories(catalog::SourceId source) {
  for (const pg::Record& row : catalog::query(std::string("SELECT DISTINCT d.object_identity, d.objid, m.target::oid") +
                                                  kDropped + " AND d.objid = m.history AND m.source_id = $2 ORDER BY 1",
                                              {RelationRelationId, source})) {
    catalog::execute("UPDATE mysql_cdc.mapping SET history = NULL WHERE source_id = $1 AND history = $2::oid",
                     {source, row.oid(1)});
    const std::string message = "history table " + row.text(0) + " was dropped, so changes are no longer recorded";
    catalog::log_event(source, row.oid(2), EventKind::kMapping, message);
    pg::warning(message, "mysql_cdc.alter_table() with history => true starts a new history.");
  }
}

// Excludes the tables from add_database's rule, which would otherwise map and copy them again. A table that was dropped
// on the source too is not excluded, so that a later table of that name is mapped.
void keep_tables_out(catalog::SourceId source) {
  for (const pg::Record& row : catalog::query(
           std::string("SELECT m.id") + kDropped +
               " AND d.objid = m.target AND m.source_id = $2"
               " AND NOT (SELECT dropped FROM mysql_cdc.mapping_progress WHERE mapping_id = m.id) ORDER BY 1",
           {RelationRelationId, source})) {
    catalog::keep_out_of_database(static_cast<catalog::MappingId>(row.integer(0)));
  }
}

// A route that matches no table yet has no mapping and knows its target only by name. Remove it too, or it would create
// the target again for its first table.
void forget_routes_without_tables() {
  for (const pg::Record& row : catalog::query(R"(
      SELECT r.source_id, r.id, d.object_identity
      FROM pg_event_trigger_dropped_objects() d
      JOIN mysql_cdc.rule r ON r.target_schema = d.schema_name AND r.target_table = d.object_name
      WHERE d.object_type IN ('table', 'foreign table')
        AND NOT EXISTS (SELECT FROM mysql_cdc.mapping m WHERE m.rule_id = r.id AND m.target IS NOT NULL)
      ORDER BY 1, 2)")) {
    const auto source = static_cast<catalog::SourceId>(row.integer(0));
    catalog::lock_for_configuration(source);
    catalog::delete_rule(static_cast<catalog::RuleId>(row.integer(1)));
    catalog::log_event(source, 0, EventKind::kMapping,
                       "target " + row.text(2) + " was dropped, which removed its route");
  }
}

bool drops_an_index() {
  return !catalog::query(
              "SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'index' AND NOT is_temporary LIMIT 1")
              .empty();
}

bool drops_a_table_or_type() {
  return !catalog::query(
              "SELECT FROM pg_event_trigger_dropped_objects()"
              " WHERE object_type IN ('table', 'foreign table', 'type') AND NOT is_temporary LIMIT 1")
              .empty();
}

}  // namespace

void follow_drops() {
  if (!catalog::is_installed()) return;
  if (drops_an_index() && !catalog::catalog_mismatch()) catalog::forget_dropped_indexes();
  if (!drops_a_table_or_type()) return;
  const bool is_updated = !catalog::catalog_mismatch();
  const auto sources =
      catalog::query(std::string("SELECT DISTINCT m.source_id") + kDropped + " ORDER BY 1", {RelationRelationId});
  for (const pg::Record& row : sources) {
    const auto source = static_cast<catalog::SourceId>(row.integer(0));
    catalog::lock_for_configuration(source);
    if (is_updated) keep_tables_out(source);
    // Targets first, so that there is no warning about a history table that was dropped together with its target.
    const bool unmapped = forget_targets(source);
    forget_histories(source);
    // With an older catalog this is left to ALTER EXTENSION UPDATE.
    if (unmapped && is_updated) forget_unused(source);
  }
  forget_routes_without_tables();
  if (!is_updated) return;
  catalog::forget_dropped_objects();
  catalog::forget_upkeep_of_dropped_tables();
  catalog::forget_dropped_enum_types();
  if (!sources.empty()) catalog::drop_unused_enum_types();
}

}  // namespace cdc::setup
