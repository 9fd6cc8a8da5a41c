// The SQL that the steps of a schema change share: a target's names, conditions on its rows, and ALTER TABLE.
#include "worker/ddl/altered_target.h"

#include <algorithm>
#include <utility>

#include "worker/catalog/events.h"
#include "worker/pg/owner.h"
#include "worker/setup/former_columns.h"
#include "worker/setup/locks.h"
#include "worker/setup/marks.h"
#include "worker/setup/replica_identity.h"
#include "worker/setup/rights.h"

namespace cdc::ddl {

using catalog::ColumnPair;
using catalog::Mapping;

AlteredTarget::AlteredTarget(Mapping mapping, bool emptied) : mapping(std::move(mapping)), emptied(emptied) {
  if (!is_shared()) return;
  setup::lock_shards(this->mapping.target);
  shards = catalog::target_mappings(this->mapping.target);
  std::erase_if(shards, [&](const Mapping& shard) { return shard.id == this->mapping.id; });
}

std::string AlteredTarget::name() const { return pg::relation_name(mapping.target); }

std::optional<setup::TargetColumn> AlteredTarget::column(const std::string& name) const {
  const auto columns = setup::columns_of(mapping.target);
  const setup::TargetColumn* found = setup::find_exact(columns, name);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

bool AlteredTarget::written_by_shards(const std::string& column) const {
  return std::ranges::any_of(shards, [&](const Mapping& shard) {
    return !shard.dropped && std::ranges::count(shard.columns, column, &ColumnPair::target) != 0;
  });
}

std::string AlteredTarget::own_rows() const { return setup::own_rows_sql(mapping); }

std::string AlteredTarget::live_rows() const { return setup::live_rows_sql(mapping); }

std::string AlteredTarget::kept_rows() const {
  return mapping.on_delete == catalog::OnDelete::kIgnore ? "true" : "NOT (" + live_rows() + ")";
}

bool AlteredTarget::any_row(const std::string& condition) const {
  setup::require_may_alter(mapping);
  return setup::has_row(mapping.target, condition);
}

void AlteredTarget::execute(const std::string& sql) const {
  setup::require_may_alter(mapping);
  // The primary key may have been dropped a moment ago.
  setup::ensure_replica_identity(mapping);
  const pg::AsOwner owner(mapping.target);
  pg::execute(sql);
}

void AlteredTarget::alter(const std::string& actions) const { setup::alter_target(mapping, actions); }

void AlteredTarget::rename(const std::string& from, const std::string& to) {
  alter("RENAME " + pg::quote_name(from) + " TO " + pg::quote_name(to));
  for (Mapping& shard : shards) {
    const auto pair = std::ranges::find(shard.columns, from, &ColumnPair::target);
    if (pair == shard.columns.end()) continue;
    pair->target = to;
    lock_source_of(shard);
    catalog::update_mapping(shard);
  }
}

std::string AlteredTarget::spare_name(const std::string& column) const {
  return setup::spare_column_name(mapping.target, column);
}

void AlteredTarget::set_aside(const std::string& column) {
  const std::string spare = setup::new_former_column(mapping.target, column);
  rename(column, spare);
  log("column " + pg::quote_name(spare) + " keeps the former values of " + pg::quote_name(column));
}

void AlteredTarget::log(const std::string& message) const {
  catalog::log_event(mapping.source, mapping.target, catalog::EventKind::kSchema, message);
}

void AlteredTarget::lock_source_of(const Mapping& shard) const {
  if (shard.source != mapping.source) catalog::lock_for_configuration(shard.source);
}

}  // namespace cdc::ddl
