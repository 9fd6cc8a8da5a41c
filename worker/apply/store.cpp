// Chooses between direct writes and SQL.
#include "worker/apply/store.h"

#include "worker/apply/local_store.h"
#include "worker/apply/sql_store.h"

namespace cdc::apply {

std::unique_ptr<Store> open_store(const Target& target, const Change*& at_work) {
  if (target.by_sql) return open_sql_store(target, at_work);
  return std::make_unique<LocalStore>(target, at_work);
}

}  // namespace cdc::apply
