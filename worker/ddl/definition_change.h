// The effect of one statement on a source table: its definition before and after, and whether its rows changed.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "worker/schema/table.h"

namespace cdc::ddl {

using Origins = std::vector<std::optional<std::size_t>>;  // for each column, its index before; unset if it is new

struct DefinitionChange {
  const schema::Table& before;
  const schema::Table& after;
  Origins origins;
  std::string resync;  // why rows may differ by more than the defaults of new columns; empty if they cannot
};

}  // namespace cdc::ddl
