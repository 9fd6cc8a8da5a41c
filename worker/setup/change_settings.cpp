// Each setting is stored first. Then the target is brought in line with it, in the same transaction.
#include "worker/setup/change_settings.h"

#include <cassert>
#include <utility>

#include "worker/setup/change.h"
#include "worker/setup/change_exclusions.h"
#include "worker/setup/history_spans.h"
#include "worker/setup/owned_indexes.h"
#include "worker/setup/rights.h"
#include "worker/setup/type_settings.h"
#include "worker/transform/cast_rules.h"

namespace cdc::setup {

catalog::TargetSettings SettingsChange::applied_to(catalog::TargetSettings settings) const {
  if (copy_indexes) settings.copy_indexes = copy_indexes;
  if (types) settings.types = *types;
  if (casts) settings.casts = *casts;
  if (time_zone) settings.time_zone = *time_zone;
  if (exclude_columns) settings.exclude_columns = *exclude_columns;
  return settings;
}

void change_settings(TargetMappings& target, Oid caller, SettingsChange change) {
  assert(!target.empty());
  if (change.is_empty()) return;
  require_may_write(caller, target.front().target, privileges_for(target.front().on_delete));
  if (const auto entries = std::exchange(change.exclude_columns, {})) change_exclusions(target, caller, *entries);
  const TargetMappings before = target;
  for (auto& mapping : target) {
    mapping.settings = change.applied_to(mapping.settings);
    if (change.casts && !mapping.shares_target())
      mapping.settings.casts = transform::casts_for_table(*change.casts, mapping.table);
    catalog::update_mapping(mapping);
  }
  if (change.copy_indexes) require_indexable(target.front(), caller);
  if (change.types || change.casts || change.time_zone) change_types(before, target, caller, change.types.has_value());
  for (const auto& mapping : target) note_new_settings(mapping);
  for (auto& route : routes_into(target)) {
    route.options.settings = change.applied_to(route.options.settings);
    catalog::update_rule(route);
  }
}

}  // namespace cdc::setup
