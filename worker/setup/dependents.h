// PostgreSQL refuses to change the type of a column that a view, rule, trigger, policy, generated column, SQL function
// or publication uses. Those objects, and all that depend on them in turn, are dropped and made again around the
// change, in the same transaction. Each is made as its owner, so that no user's code runs with further rights.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/pg/types.h"

namespace cdc::setup {

// A view that is rebuilt in any case, and with a new query.
struct ReplacedView {
  Oid view = 0;                        // 0: none
  std::function<std::string()> query;  // called after the change
};

// Runs `change` while nothing is in the way of retyping these columns of the table. If an object cannot be made again,
// as a view that adds up what is now text, the error names it; the caller's rollback then brings all of them back.
void without_dependents(Oid table, const std::vector<std::string>& columns, const ReplacedView& replaced,
                        const std::function<void()>& change);

}  // namespace cdc::setup
