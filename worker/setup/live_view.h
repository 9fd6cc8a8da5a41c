// The view `<target>_live`. It is known by its comment, so that a user's own view of that name is never replaced.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

Oid find_live_view(Oid target);  // 0 if there is none

// For a mapping that has just got its marks. If something else has the view's name, the view gets a numbered one.
void ensure_live_view(const catalog::Mapping& mapping);

// Brings `<target>_live` in line with the target's columns, keeping its grants. Does nothing without marks.
void refresh_live_view(const catalog::Mapping& mapping);
// Runs `change`, which may retype these columns and drop others, while the view and all else that is in the way are
// dropped, and makes them again (dependents.h). Calls may nest.
void without_live_view(const catalog::Mapping& mapping, const std::vector<std::string>& retyped,
                       const std::function<void()>& change);

}  // namespace cdc::setup
