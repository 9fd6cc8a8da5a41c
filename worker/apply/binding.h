// A mapping fitted to its target as the target is now. It is made again when PostgreSQL invalidates the target.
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

  // The key of a target's row as a source row, in the current memory context. Absent where it cannot be told.
  values::Row source_key_of(const values::Row& row) const;

  store::RelcacheWatch watch;
  std::optional<transform::Projection> projection;
  Destination destination;
  store::TargetInfo source_table;  // just enough of it to compare and describe the keys of source rows
  // For each of the source's columns, the entry that holds its very value.
  std::vector<std::optional<std::size_t>> entry_of;
};

}  // namespace cdc::apply
