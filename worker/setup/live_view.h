// The view `<target>_live`, which shows a `soft` target without its deleted rows. The extension maintains only the view
// that it has recorded as its own, and only until a user changes its comment: see catalog::find_live_view().
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

// For a mapping that has just got its marks. If something else has the view's name, the view gets a numbered one.
void ensure_live_view(const catalog::Mapping& mapping);

// Brings `<target>_live` in line with the target's columns, keeping its grants. Does nothing without marks.
void refresh_live_view(const catalog::Mapping& mapping);
// Runs `change`, which may retype these columns and drop others, while the view and all else that is in the way are
// dropped, and makes them again (dependents.h). Calls may nest.
void without_live_view(const catalog::Mapping& mapping, const std::vector<std::string>& retyped,
                       const std::function<void()>& change);

}  // namespace cdc::setup
