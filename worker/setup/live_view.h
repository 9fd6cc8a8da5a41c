// The view `<target>_live`. It is known by its comment, so that a user's own view of that name is never replaced.
#pragma once

#include <functional>

#include "worker/catalog/mappings.h"

namespace cdc::setup {

Oid find_live_view(Oid target);  // 0 if there is none

// For a mapping that has just got its marks. If something else has the view's name, the view gets a numbered one.
void ensure_live_view(const catalog::Mapping& mapping);

// Brings `<target>_live` in line with the target's columns, keeping its grants. Does nothing without marks.
void refresh_live_view(const catalog::Mapping& mapping);
// Drops the view for the time of `change`, which may retype or drop columns, and makes it again with its grants.
// Where a user's own view depends on it, the error names that view and the way on.
void without_live_view(const catalog::Mapping& mapping, const std::function<void()>& change);

}  // namespace cdc::setup
