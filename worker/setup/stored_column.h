// Removes what has been stored of a column that becomes excluded: from the target, its history, other tables' history,
// shadow key tables, prepared transactions and events.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/exclusions.h"

namespace cdc::setup {

// The target's columns that have the name of this source column, or keep its former values, and that the mapping does
// not write.
std::vector<std::string> columns_named_after(const catalog::Mapping& mapping, const std::string& name);

void drop_shadows_with(const catalog::Mapping& mapping, const catalog::ColumnNames& names);

struct NewExclusion {
  catalog::Mapping* mapping;   // its settings exclude the columns already
  catalog::ColumnNames names;  // as the source called them when the mapping last wrote them
};
// For mappings of one target. Stores them without those columns. Raises unless `role` may alter the target, and if
// something depends on a column that would be dropped.
void stop_storing(const std::vector<NewExclusion>& exclusions, Oid role);

}  // namespace cdc::setup
