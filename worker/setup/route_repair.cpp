// Only the types of text columns are checked: text can be parsed as another type without an error, whereas any other
// value that its column cannot hold raises one.
#include "worker/setup/route_repair.h"

#include <algorithm>
#include <map>

#include "worker/catalog/access.h"
#include "worker/catalog/events.h"
#include "worker/pg/role.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/indexes.h"
#include "worker/setup/relation.h"
#include "worker/setup/shard_columns.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;

// `unchecked` has the target's columns that are not text. One shard that writes text to a column decides for all.
void widen_text_columns(const Mapping& shard, const schema::Table& table, std::vector<TargetColumn>& unchecked) {
  if (chooses_types(shard.settings)) return;  // which 0.1.0 could not
  for (const schema::Column& source : table.columns) {
    if (values::natural_type(source).oid != TEXTOID) continue;
    const auto found = std::ranges::find(unchecked, target_column(shard, source.name), &TargetColumn::name);
    if (found == unchecked.end()) continue;
    const TargetColumn column = *found;
    unchecked.erase(found);
    const auto error = attempt([&] {
      if (!widen_for_shard(shard, column.name, column.type, {source.name, column.name, {TEXTOID}})) return;
      ensure_indexes(shard, table);
      catalog::request_sync(shard, "column " + pg::quote_name(column.name) + " could not hold the values of all shards",
                            catalog::Urgency::kRestart);
    });
    if (error) return catalog::fail_mapping(shard, pg::describe(*error));
  }
}

}  // namespace

void repair_routes(catalog::SourceId source) {
  std::map<Oid, std::vector<Mapping>> targets;
  for (Mapping& mapping : catalog::source_mappings(source)) {
    if (mapping.shares_target() && mapping.created && mapping.is_active())
      targets[mapping.target].push_back(std::move(mapping));
  }
  if (targets.empty()) return;

  const pg::AsRole role(catalog::extension_owner());
  std::map<schema::TableName, schema::Table> tables;
  for (catalog::Tracked& tracked : catalog::all_tracked(source)) {
    const schema::TableName name = tracked.table.name;
    tables.emplace(name, std::move(tracked.table));
  }
  for (const auto& [target, shards] : targets) {
    std::vector<TargetColumn> unchecked = columns_of(target);
    std::erase_if(unchecked, [](const TargetColumn& column) { return column.type.oid == TEXTOID; });
    for (const Mapping& shard : shards) {
      const auto table = tables.find(shard.table);
      if (table != tables.end()) widen_text_columns(shard, table->second, unchecked);
    }
    const Mapping& first = shards.front();
    if (const auto error = attempt([&] { place_all_shards(first); })) {
      catalog::log_event(source, target, catalog::EventKind::kError, pg::describe(*error));
    }
  }
}

}  // namespace cdc::setup
