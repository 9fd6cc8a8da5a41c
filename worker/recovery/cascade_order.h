// Orders the undoing of one row change and its cascades. Between such groups the reverse order is always right, since
// InnoDB checks keys row by row. Within one it is not: a deleted parent comes before its children, and has to come back
// before them too. README.md has examples.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "worker/recovery/row_changes.h"

namespace cdc::recovery {

// Whether MySQL takes the change back by itself, as ON UPDATE CASCADE, when its parent's is taken back.
bool follows_parent(const RowChange& change);
// The columns of the foreign key that can be NULL for a moment, so that the row needs no parent meanwhile.
Columns detachable_columns(const ChangedTable& table, const Reference& reference);

class CascadeOrder {
 public:
  // It takes about 200 bytes for each change, and no more changes than this.
  static constexpr std::size_t kMostChanges = 2000000;

  void add(const RowChange& change);  // in the order in which they happened

  // False if the foreign keys accept no order, as on a cycle of NOT NULL columns.
  bool sort();
  // By the change's place among those added.
  std::size_t rank(std::size_t change) const { return nodes_[change].rank; }
  bool is_detached(std::size_t change) const { return nodes_[change].is_detached; }  // it comes back before its parent

  // At most this many of the changed rows refer to that parent when the changes are done.
  std::size_t children_of(const Reference& reference, const Image& parent) const;

 private:
  struct Need {
    std::uint64_t parent = 0;  // the hash of a foreign key and its value
    bool can_wait = false;
    std::optional<std::uint64_t> spelling;  // if MySQL's cascade is to restore the value: the hash of its very bytes
  };
  struct Restorer {
    std::uint32_t node = 0;
    std::uint64_t spelling = 0;
  };
  struct Waiter {
    std::uint32_t node = 0;
    bool can_wait = false;
  };
  struct Node {
    std::vector<Need> needs;
    std::vector<Waiter> waiters;
    std::uint32_t firm = 0, loose = 0;  // the nodes that must come first, and those that should
    std::uint32_t rank = 0;
    bool is_done = false, is_detached = false, is_changed_earlier = false;
  };

  void order_before(std::uint32_t first, std::uint32_t second, bool can_wait);

  std::vector<Node> nodes_;
  std::unordered_map<std::uint64_t, Restorer> restorer_;           // by Need::parent
  std::unordered_map<std::uint64_t, std::uint32_t> last_change_;   // by the hash of a row
  std::unordered_map<std::uint64_t, std::uint32_t> child_counts_;  // by the hash of a foreign key and its value
  bool has_followers_ = false;
  bool changes_row_twice_ = false;
  bool has_unchanged_child_ = false;
};

}  // namespace cdc::recovery
