// Stores new exclusions for all mappings of a target, and drops or adds its columns to match.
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
namespace {

// If one shard has renamed a listed column, a shard that joined since, or joins later, has only the new name.
std::vector<std::string> with_shards_renames(std::vector<std::string> entries,
                                             const std::vector<catalog::Mapping>& shards) {
  for (const catalog::Mapping& shard : shards) {
    schema::Table table;
    table.name = shard.table;
    const catalog::ColumnNames names = catalog::excluded_names(entries, table, name_of(shard.target).name);
    for (const catalog::ExcludedRename& rename : catalog::excluded_renames(shard.id)) {
      if (!catalog::has_name(names, rename.former) || catalog::has_name(names, rename.present)) continue;
      entries.push_back(to_string(catalog::ExclusionEntry{{}, rename.present}));
    }
  }
  return entries;
}

}  // namespace

void change_exclusions(std::vector<catalog::Mapping>& target, Oid caller, const std::vector<std::string>& given) {
  const std::vector<std::string> entries = target.front().shares_target() ? with_shards_renames(given, target) : given;
  std::vector<NewExclusion> exclusions;
  std::vector<catalog::Mapping*> to_fill;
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
    route.options.settings.exclude_columns = entries;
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
