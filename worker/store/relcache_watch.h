// Tells whether PostgreSQL has invalidated any of some tables. It works by callback, so asking costs nothing.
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
