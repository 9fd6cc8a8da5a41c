// A relcache callback cannot be unregistered, so one callback serves all watches through a process-wide map.
#include "worker/store/relcache_watch.h"

#include <algorithm>
#include <map>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/inval.h>
}

namespace cdc::store {
namespace {

std::multimap<Oid, RelcacheWatch*>& watches() {
  // Never destroyed, as invalidations still arrive while the process exits.
  static auto* all = new std::multimap<Oid, RelcacheWatch*>;
  return *all;
}

}  // namespace

RelcacheWatch::~RelcacheWatch() {
  for (const Oid relation : relations_) {
    auto [entry, end] = watches().equal_range(relation);
    while (entry != end) entry = entry->second == this ? watches().erase(entry) : std::next(entry);
  }
}

void RelcacheWatch::add(Oid relation) {
  static bool registered = false;
  if (!registered) pg::call([] { CacheRegisterRelcacheCallback(invalidated, 0); });
  registered = true;
  if (std::ranges::count(relations_, relation) > 0) return;
  relations_.push_back(relation);
  watches().emplace(relation, this);
}

void RelcacheWatch::invalidated(Datum /*unused*/, Oid relation) {
  auto [entry, end] =
      relation == InvalidOid ? std::pair(watches().begin(), watches().end()) : watches().equal_range(relation);
  for (; entry != end; ++entry) entry->second->fired_ = true;
}

}  // namespace cdc::store
