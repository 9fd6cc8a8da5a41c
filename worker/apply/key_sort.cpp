// A comparison function may raise an error, so the whole sort runs within one pg::call and must own nothing that has a
// destructor.
#include "worker/apply/key_sort.h"

#include <algorithm>
#include <cassert>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
#include <utils/sortsupport.h>
}

namespace cdc::apply {
namespace {

// The first key column is stored inline, like SortTuple.datum1, so that most comparisons follow no pointer.
struct Item {
  Datum first;
  store::Change* change;
};

// Ties are broken by address. The changes lie in one array in binlog order, so this makes the sort stable.
template <typename Compare>
void sort_and_group(std::span<Item> items, Compare compare) {
  const auto less = [&](const Item& a, const Item& b) {
    const int order = compare(a, b);
    return order != 0 ? order < 0 : a.change < b.change;
  };
  if (!std::is_sorted(items.begin(), items.end(), less)) std::sort(items.begin(), items.end(), less);
  std::uint32_t group = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0 && compare(items[i - 1], items[i]) != 0) ++group;
    items[i].change->group = group;
  }
}

template <typename Integer>
int compare_as(const Item& a, const Item& b) {
  const auto x = static_cast<Integer>(a.first);
  const auto y = static_cast<Integer>(b.first);
  return (x > y ? 1 : 0) - (x < y ? 1 : 0);
}

void sort_items(std::span<const store::KeyOrder> order, std::span<Item> items, bool has_nulls) {
  const Oid less = order.size() == 1 && !has_nulls ? get_opcode(order[0].less_than) : InvalidOid;
  if (less == F_INT4LT) return sort_and_group(items, [](auto& a, auto& b) { return compare_as<std::int32_t>(a, b); });
  if (less == F_INT8LT) return sort_and_group(items, [](auto& a, auto& b) { return compare_as<std::int64_t>(a, b); });

  auto* columns = static_cast<SortSupport>(palloc0(order.size() * sizeof(SortSupportData)));
  for (std::size_t i = 0; i < order.size(); ++i) {
    columns[i].ssup_cxt = CurrentMemoryContext;
    columns[i].ssup_collation = order[i].collation;
    PrepareSortSupportFromOrderingOp(order[i].less_than, &columns[i]);
  }
  sort_and_group(items, [&](const Item& a, const Item& b) {
    int result = has_nulls ? 0 : ApplySortComparator(a.first, false, b.first, false, &columns[0]);
    for (std::size_t i = has_nulls ? 0 : 1; result == 0 && i < order.size(); ++i) {
      const std::size_t entry = order[i].entry;
      const values::Row& x = a.change->row;
      const values::Row& y = b.change->row;
      result = ApplySortComparator(x.values[entry], x.cells[entry] != values::Cell::kValue, y.values[entry],
                                   y.cells[entry] != values::Cell::kValue, &columns[i]);
    }
    return result;
  });
}

}  // namespace

std::vector<const store::Change*> sort_by_key(const store::TargetInfo& target, std::span<store::Change> changes) {
  assert(!target.order.empty());
  const std::size_t first = target.order.front().entry;
  std::vector<Item> items;
  items.reserve(changes.size());
  bool has_nulls = false;
  for (store::Change& change : changes) {
    items.push_back({change.row.values[first], &change});
    has_nulls |= change.row.cells[first] != values::Cell::kValue;
  }
  if (items.size() > 1) pg::call([&] { sort_items(target.order, items, has_nulls); });
  std::vector<const store::Change*> sorted(items.size());
  std::ranges::transform(items, sorted.begin(), &Item::change);
  return sorted;
}

}  // namespace cdc::apply
