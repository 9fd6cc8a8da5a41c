// DDL on columns whose types the settings `types`, `casts` or `time_zone` choose; see setup/TYPES.md.
#pragma once

#include <string>

#include "worker/ddl/altered_target.h"
#include "worker/ddl/definition_change.h"
#include "worker/setup/columns.h"

namespace cdc::ddl {

// The mapping's casts, with each column's rule under the column's new name.
catalog::Casts casts_after(const catalog::Mapping& mapping, const DefinitionChange& change);

// As retype(), for a column that has a chosen type before the change, or after it.
bool retype_chosen(AlteredTarget& target, const std::string& column, const setup::TargetColumns::Column& before,
                   const setup::TargetColumns::Column& after, bool in_key);

}  // namespace cdc::ddl
