#include "worker/setup/change_exclusions.h"

#include <algorithm>

#include "worker/catalog/exclusions.h"
#include "worker/catalog/tracked.h"
#include "worker/setup/change.h"
#include "worker/setup/excluded_columns.h"
#include "worker/setup/indexes.h"
#include "worker/setup/relation.h"
#include "worker/setup/stored_column.h"

namespace cdc::setup {

void change_exclusions(std::vector<catalog::Mapping>& target, Oid caller, const std::vector<std::string>& entries) {
  std::vector<NewExclusion> exclusions;
  std::vector<catalog::Mapping*> to_fill;
  std::vector<std::string> route_entries = entries;  // a shard that joins later may have a renamed column
  for (catalog::Mapping& mapping : target) {
    const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
    schema::Table table = tracked ? tracked->table : schema::Table{};
    table.name = mapping.table;
    const catalog::ColumnNames before = catalog::excluded_names(mapping, table);
    mapping.settings.exclude_columns = entries;
    resolve_exclusions(mapping, table, name_of(mapping.target).name);
    const catalog::ColumnNames now = catalog::excluded_names(mapping, table);
    const bool is_present = tracked && !mapping.dropped;
    if (is_present) target_columns_of(mapping, table);  // raises for a key column
    catalog::update_mapping(mapping);

    auto renames = catalog::excluded_renames(mapping.id);
    std::erase_if(renames, [&](const auto& rename) { return !catalog::has_name(now, rename.present); });
    catalog::store_excluded_renames(mapping.id, renames);
    for (const catalog::ExcludedRename& rename : renames) {
      const std::string entry = to_string(catalog::ExclusionEntry{{}, rename.present});
      if (!catalog::has_name(route_entries, entry)) route_entries.push_back(entry);
    }

    catalog::ColumnNames added = now;
    std::erase_if(added, [&](const std::string& name) { return catalog::has_name(before, name); });
    if (!added.empty()) {
      exclusions.push_back({&mapping, std::move(added)});
      warn_about_cascades(mapping, table);
    }
    const auto arrives = [&](const auto& name) { return !catalog::has_name(now, name) && find_column(table, name); };
    if (is_present && std::ranges::any_of(before, arrives)) to_fill.push_back(&mapping);
  }

  for (catalog::Rule& route : routes_into(target)) {
    route.options.settings.exclude_columns = route_entries;
    catalog::update_rule(route);
    check_rule_exclusions(route);
  }

  stop_storing(exclusions, caller);
  for (const NewExclusion& exclusion : exclusions) {
    const catalog::Mapping& mapping = *exclusion.mapping;
    const auto tracked = catalog::find_tracked(mapping.source, mapping.table);
    if (tracked && mapping.created && mapping.is_active()) ensure_lookup_indexes(mapping, tracked->table);
  }
  for (catalog::Mapping* mapping : to_fill) fit_target_and_sync(*mapping, "a column is no longer excluded");
}

}  // namespace cdc::setup
