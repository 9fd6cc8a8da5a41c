// A mapping resolved against the current definition of its target and history table. A Binding outlives transactions
// and holds no relation open. It must be rebuilt once `watch` reports a relcache invalidation.
#pragma once

#include <optional>
#include <vector>

#include "worker/apply/open_target.h"
#include "worker/store/relcache_watch.h"
#include "worker/transform/projection.h"

namespace cdc::apply {

struct Binding {
  // Locks the target, and raises with the fix where the mapping does not fit it.
  Binding(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table);

  // Builds a source row that has only the key of this target row, in the current memory context. A key column is absent
  // if a cast or a query stands between the two.
  values::Row source_key_of(const values::Row& row) const;

  store::RelcacheWatch watch;
  std::optional<transform::Projection> projection;
  Destination destination;
  store::TargetInfo source_table;  // just enough of it to compare and describe the keys of source rows
  // For each source column, the entry of a target row that holds its value unchanged, if there is one.
  std::vector<std::optional<std::size_t>> entry_of;
};

}  // namespace cdc::apply
