// Reports whether any of a set of tables has had a relcache invalidation. A callback sets a flag, so fired() is cheap
// enough to call for each row. Invalidations are seen only once PostgreSQL processes them, as when it takes a lock.
#pragma once

#include <vector>

#include "worker/pg/types.h"

namespace cdc::store {

class RelcacheWatch {
 public:
  RelcacheWatch() = default;
  ~RelcacheWatch();
  RelcacheWatch(const RelcacheWatch&) = delete;
  RelcacheWatch& operator=(const RelcacheWatch&) = delete;
  void add(Oid relation);
  bool fired() const { return fired_; }

 private:
  static void invalidated(Datum unused, Oid relation);
  std::vector<Oid> relations_;
  bool fired_ = false;
};

}  // namespace cdc::store
