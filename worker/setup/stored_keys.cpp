// A scan that went on with void keys would take the rows that it has already read for deleted, so it starts over.
#include "worker/setup/stored_keys.h"

#include <algorithm>
#include <set>

#include "worker/catalog/ddl_state.h"
#include "worker/catalog/sync_state.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/setup/indexes.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <utils/lsyscache.h>
}

namespace cdc::setup {
namespace {

using catalog::Mapping;

bool is_in_identity(Oid target, const std::string& column) {
  bool has_key = false;
  for (const TargetIndex& index : indexes_of(target)) {
    if (!index.finds_one_row && !index.stands_in) continue;
    if (std::ranges::count(index.columns, column) != 0) return true;
    has_key = has_key || is_index_on_key(index);
  }
  return !has_key;
}

void lock_other_source(const Mapping& acting, const Mapping& shard) {
  if (shard.source != acting.source) catalog::lock_for_configuration(shard.source);
}

}  // namespace

void resync_target(const Mapping& mapping, const std::string& reason) {
  for (const Mapping& shard : catalog::target_mappings(mapping.target)) {
    if (!shard.is_active()) continue;
    lock_other_source(mapping, shard);
    catalog::request_sync(shard, reason, catalog::Urgency::kRestart);
  }
}

void void_stored_keys(const Mapping& mapping, const std::string& column) {
  if (!is_in_identity(mapping.target, column)) return;
  for (const Mapping& shard : catalog::target_mappings(mapping.target)) {
    lock_other_source(mapping, shard);
    catalog::clear_replaced_keys(shard.id);
    if (!shard.is_active() || !catalog::has_stored_keys(shard.id)) continue;
    catalog::request_sync(shard, "the table changed while its rows were being read", catalog::Urgency::kRestart);
  }
}

void void_enum_keys(catalog::SourceId source) {
  const pg::AsRole safe_path(pg::current_role());
  std::set<Oid> targets;
  for (const Mapping& mapping : catalog::source_mappings(source)) {
    if (mapping.target == InvalidOid || !targets.insert(mapping.target).second) continue;
    for (const TargetColumn& column : columns_of(mapping.target)) {
      if (pg::call([&] { return type_is_enum(getBaseType(column.type.oid)); })) void_stored_keys(mapping, column.name);
    }
  }
}

}  // namespace cdc::setup
