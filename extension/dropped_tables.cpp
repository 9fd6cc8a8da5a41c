// The event trigger that keeps mappings from naming tables that are gone. It runs for every DROP in the database, by
// any role, so it must not fail where the extension is not concerned.
#include <string>

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/catalog/rules.h"
#include "worker/pg/error.h"
#include "worker/setup/tracking.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <catalog/pg_class.h>
#include <commands/event_trigger.h>
}

namespace cdc::extension {
namespace {

using catalog::EventKind;

constexpr const char* kDropped =
    " FROM pg_event_trigger_dropped_objects() d JOIN mysql_cdc.mapping m ON d.objid IN (m.target, m.history)"
    " WHERE d.classid = $1 AND d.objsubid = 0";

void forget_target(const catalog::Mapping& mapping, const std::string& name) {
  if (mapping.kind == catalog::MappingKind::kRoute) {
    catalog::delete_rule(mapping.rule);
  } else {
    catalog::delete_mapping(mapping.id);
  }
  if (mapping.kind == catalog::MappingKind::kLink) return;
  catalog::log_event(mapping.source, 0, EventKind::kMapping,
                     "target " + name + " was dropped, which removed its mapping");
}

void forget_history(catalog::Mapping mapping, const std::string& name) {
  mapping.history = 0;
  catalog::update_mapping(mapping);
  const std::string message = "history table " + name + " was dropped, so changes are no longer recorded";
  catalog::log_event(mapping.source, mapping.target, EventKind::kMapping, message);
  pg::warning(message, "mysql_cdc.alter_table() with history => true starts a new history.");
}

void follow_drops() {
  if (!catalog::is_installed() || !catalog::is_known_version()) return;
  const auto sources =
      catalog::query(std::string("SELECT DISTINCT m.source_id") + kDropped + " ORDER BY 1", {RelationRelationId});
  for (const pg::Record& row : sources) {
    const auto source = static_cast<catalog::SourceId>(row.integer(0));
    catalog::lock_for_configuration(source);
    bool unmapped = false;
    // Targets come first: a history that goes with its target is no news.
    for (const pg::Record& dropped :
         catalog::query(std::string("SELECT DISTINCT d.objid = m.target, m.target::oid, d.object_identity") + kDropped +
                            " AND m.source_id = $2 ORDER BY 1 DESC",
                        {RelationRelationId, source})) {
      for (const catalog::Mapping& mapping : catalog::target_mappings(dropped.oid(1))) {
        if (mapping.source != source) continue;
        if (dropped.boolean(0)) {
          forget_target(mapping, dropped.text(2));
          unmapped = unmapped || mapping.kind != catalog::MappingKind::kLink;
        } else {
          forget_history(mapping, dropped.text(2));
        }
      }
    }
    if (unmapped) setup::forget_unused(source);
  }
}

}  // namespace
}  // namespace cdc::extension

extern "C" {
PG_FUNCTION_INFO_V1(cdc_follow_drops);
Datum cdc_follow_drops(PG_FUNCTION_ARGS) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) elog(ERROR, "not called by an event trigger");
  cdc::pg::entry([] { cdc::extension::follow_drops(); });
  PG_RETURN_VOID();
}
}
