// Users do not see shadow key tables, so the failure of one is shown on the targets whose cascades go through it. It is
// then dropped as unused, and created again when one of those targets is resynced.
#include "worker/replay/unreadable_tables.h"

#include <algorithm>
#include <set>

#include "worker/setup/tracking.h"

namespace cdc::replay {

void fail_unreadable(const sync::UnreadableTable& error) {
  const catalog::Mapping& mapping = error.mapping;
  const std::string text = pg::describe(error);
  if (!mapping.is_internal()) {
    catalog::fail_mapping(mapping, text);
  } else if (setup::fail_dependents(mapping.source, mapping.table, "its cascades cannot be followed: " + text) == 0) {
    throw pg::Error(error);
  }
}

bool track_missing_parents(dispatch::TableRegistry& registry, source::Connection& connection) {
  std::set<const dispatch::Table*> needed;
  for (const dispatch::ActiveMapping& active : registry.mappings()) {
    if (!active.scan.wanted()) continue;
    needed.insert(active.table);
    needed.insert(active.table->ancestors.begin(), active.table->ancestors.end());
  }
  const auto lacks_parent = [&](const schema::ForeignKey& key) {
    return key.cascades() && registry.find(key.parent) == nullptr;
  };
  std::erase_if(
      needed, [&](const auto* table) { return std::ranges::none_of(table->definition().foreign_keys, lacks_parent); });
  for (const dispatch::Table* table : needed)
    setup::track_ancestors_or_fail(registry.source(), connection, table->definition());
  return !needed.empty();
}

}  // namespace cdc::replay
