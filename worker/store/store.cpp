// Chooses between direct writes and SQL.
#include "worker/store/store.h"

#include "worker/store/local_store.h"
#include "worker/store/sql_store.h"

namespace cdc::store {

std::unique_ptr<Store> open_store(const TargetInfo& target, const Change*& current_change) {
  if (target.by_sql) return open_sql_store(target, current_change);
  return std::make_unique<LocalStore>(target, current_change);
}

}  // namespace cdc::store
