// The process's observers, by target.
#include "worker/store/write_observer.h"

#include <map>
#include <utility>

#include "worker/pg/error.h"

namespace cdc::store {
namespace {

std::multimap<Oid, WriteObserver*> observers;
Oid reported_target = 0;

}  // namespace

WriteObserver::WriteObserver(Oid target) : target_(target) { observers.emplace(target, this); }

WriteObserver::~WriteObserver() {
  auto [entry, end] = observers.equal_range(target_);
  while (entry != end) entry = entry->second == this ? observers.erase(entry) : std::next(entry);
}

ReportedStatements::ReportedStatements(Oid target) : previous_(std::exchange(reported_target, target)) {}

ReportedStatements::~ReportedStatements() { reported_target = previous_; }

Oid ReportedStatements::target() { return reported_target; }

bool is_observed(Oid target) { return observers.contains(target); }

void report_write(Oid target, std::span<const int> attributes, TupleTableSlot* before, TupleTableSlot* after) {
  if (!is_observed(target)) return;
  pg::entry([&] {
    for (auto [entry, end] = observers.equal_range(target); entry != end; ++entry) {
      entry->second->written(attributes, before, after);
    }
  });
}

}  // namespace cdc::store
