// Each setting is stored first. Then the target is brought in line with it, in the same transaction.
#include "worker/setup/change_settings.h"

#include <cassert>
#include <utility>

#include "worker/setup/change.h"
#include "worker/setup/change_exclusions.h"
#include "worker/setup/rights.h"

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
  for (auto& mapping : target) {
    mapping.settings = change.applied_to(mapping.settings);
    catalog::update_mapping(mapping);
  }
  for (auto& route : routes_into(target)) {
    route.options.settings = change.applied_to(route.options.settings);
    catalog::update_rule(route);
  }
}

}  // namespace cdc::setup
