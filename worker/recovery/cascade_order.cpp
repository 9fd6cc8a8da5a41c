// Kahn's topological sort. Values are matched by a hash that only approximates MySQL's collations. Where it misses an
// edge, the order of the cascade itself, parents first, decides.
#include "worker/recovery/cascade_order.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "worker/pg/error.h"

#include "worker/pg/postgres.h"

namespace cdc::recovery {
namespace {

std::uint64_t row_hash(const ChangedTable& table, const Image& image) {
  if (!table.key.empty()) return hash_of(&table, image, table.key);
  Columns all(image.size());
  std::iota(all.begin(), all.end(), 0);
  return hash_of(&table, image, all);
}

std::uint64_t spelling_of(const Image& image, const Columns& columns) {
  std::string literals;
  for (const std::size_t column : columns) literals += image[column].literal + ',';
  return std::hash<std::string>()(literals);
}

}  // namespace

bool follows_parent(const RowChange& change) {
  if (!change.is_cascade || !change.before || !change.after) return false;
  // A NULL refers to no row, so no cascade comes back to it.
  return std::ranges::any_of(change.table->parents, [&](const Reference* reference) {
    return reference->key->on_update == schema::Action::kCascade && change.changes(reference->child_columns) &&
           has_values(*change.after, reference->child_columns);
  });
}

Columns detachable_columns(const ChangedTable& table, const Reference& reference) {
  Columns columns = reference.child_columns;
  std::erase_if(columns, [&](std::size_t place) {
    const schema::Column& column = table.definition->columns[place];
    const auto is_referenced = [&](const Reference* each) {
      return std::ranges::count(each->parent_columns, place) != 0;
    };
    return !column.nullable || column.generated != schema::Generated::kNo ||
           std::ranges::any_of(table.children, is_referenced);
  });
  return columns;
}

void CascadeOrder::add(const RowChange& change) {
  if (nodes_.size() == kMostChanges) {
    throw pg::Error(
        ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        "cannot undo the transaction: one row's change cascaded to more than " + std::to_string(kMostChanges) + " rows",
        "", "mysql_cdc.as_of() gives the rows as they were, to be loaded into MySQL in bulk.");
  }
  const ChangedTable& table = *change.table;
  const auto index = static_cast<std::uint32_t>(nodes_.size());
  nodes_.emplace_back();
  has_followers_ = has_followers_ || follows_parent(change);
  const auto is_changed = [&](const Reference* reference) { return change.changes(reference->child_columns); };
  has_unchanged_child_ = has_unchanged_child_ || (change.is_cascade && std::ranges::none_of(table.parents, is_changed));
  if (change.before) {
    // Of two changes to one row, the later is taken back first.
    if (const auto earlier = last_change_.extract(row_hash(table, *change.before))) {
      order_before(index, earlier.mapped(), false);
      nodes_[index].is_changed_earlier = changes_row_twice_ = true;
    }
    const bool can_detach = !change.after && !nodes_[index].is_changed_earlier;
    for (const Reference* reference : table.parents) {
      if (!change.changes(reference->child_columns) || !has_values(*change.before, reference->child_columns)) continue;
      nodes_[index].needs.push_back({hash_of(reference, *change.before, reference->child_columns),
                                     can_detach && !detachable_columns(table, *reference).empty(), std::nullopt});
      if (follows_parent(change))
        nodes_[index].needs.back().spelling = spelling_of(*change.before, reference->child_columns);
    }
    for (const Reference* reference : table.children) {
      if (!change.changes(reference->parent_columns) || !has_values(*change.before, reference->parent_columns))
        continue;
      restorer_[hash_of(reference, *change.before, reference->parent_columns)] = {
          index, spelling_of(*change.before, reference->parent_columns)};
    }
  }
  if (!change.after) return;
  last_change_[row_hash(table, *change.after)] = index;
  for (const Reference* reference : table.parents) {
    if (!has_values(*change.after, reference->child_columns)) continue;
    ++child_counts_[hash_of(reference, *change.after, reference->child_columns)];
  }
}

void CascadeOrder::order_before(std::uint32_t first, std::uint32_t second, bool can_wait) {
  nodes_[first].waiters.push_back({second, can_wait});
  ++(can_wait ? nodes_[second].loose : nodes_[second].firm);
}

bool CascadeOrder::sort() {
  // MySQL's own cascade would find such a row in another state than the statements expect.
  if (has_followers_ && changes_row_twice_) return false;
  // The parent went from 'a' to the 'A' that its child had already. A cascade back would give the child the 'a'.
  if (has_unchanged_child_) return false;
  for (std::uint32_t i = 0; i < nodes_.size(); ++i) {
    for (const Need& need : std::exchange(nodes_[i].needs, {})) {
      const auto parent = restorer_.find(need.parent);
      // A child that had 'A' for its parent's 'a' would get the parent's spelling.
      if (need.spelling && (parent == restorer_.end() || parent->second.spelling != need.spelling)) return false;
      if (parent != restorer_.end() && parent->second.node != i) order_before(parent->second.node, i, need.can_wait);
    }
  }

  // A node that is ready comes before any that would have to be detached.
  using Candidate = std::pair<bool, std::uint32_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](std::uint32_t i) {
    if (nodes_[i].firm == 0) candidates.emplace(nodes_[i].loose != 0, i);
  };
  for (std::uint32_t i = 0; i < nodes_.size(); ++i) offer(i);
  std::uint32_t done = 0;
  while (!candidates.empty()) {
    pg::check_interrupts();
    Node& node = nodes_[candidates.top().second];
    candidates.pop();
    if (std::exchange(node.is_done, true)) continue;
    node.rank = done++;
    node.is_detached = node.loose != 0;
    for (const Waiter& waiter : node.waiters) {
      --(waiter.can_wait ? nodes_[waiter.node].loose : nodes_[waiter.node].firm);
      offer(waiter.node);
    }
  }
  return done == nodes_.size();
}

std::size_t CascadeOrder::children_of(const Reference& reference, const Image& parent) const {
  const auto found = child_counts_.find(hash_of(&reference, parent, reference.parent_columns));
  return found == child_counts_.end() ? 0 : found->second;
}

}  // namespace cdc::recovery
