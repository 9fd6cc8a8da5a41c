// The view `<target>_live`; setup.h declares how it is kept in step. It is known by its comment, so that a user's own
// view of that name is never replaced.
#pragma once

#include "worker/pg/types.h"

namespace cdc::setup {

Oid find_live_view(Oid target);  // 0 if there is none

// Raises if the target has no view yet and something else has the view's name.
void require_live_view_name(Oid target);

}  // namespace cdc::setup
