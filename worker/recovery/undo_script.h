// Writes the MySQL script. No statement in it overwrites a row that differs from what the transaction left, and it
// commits only if every statement has found its row.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "worker/pg/sorter.h"
#include "worker/pg/spool.h"
#include "worker/recovery/cascade_order.h"

namespace cdc::recovery {

using LineVisitor = std::function<void(std::string_view line)>;

class UndoScript {
 public:
  // When the foreign keys are checked. Unless MySQL does it for each statement, all changes are taken back one by one
  // in reverse, and it adds no cascade.
  enum class Checks { kEachStatement, kAtEnd, kNever };
  explicit UndoScript(Checks checks) : checks_(checks) {}

  void add(const RowChange& change);  // in the order in which they happened
  // `comments` are lines for the reader, without their dashes.
  void write(const std::vector<std::string>& comments, const LineVisitor& visit);

 private:
  // The parts of one group's statements, in their order.
  enum class Phase : char { kGuard, kChecksOff, kUndo, kReattach, kChecksOn, kConfirm, kAfterAllGroups };
  enum class Tally : char { kNone, kRowCount, kCondition };  // how a statement counts towards the commit

  void end_group();
  void guard_children(const RowChange& change);
  void undo_in_order(const RowChange& change, std::size_t place);
  void confirm_no_orphans(const RowChange& change, Phase phase);
  bool is_checked() const { return checks_ == Checks::kEachStatement; }
  void emit(Phase phase, std::size_t rank, Tally tally, const std::string& sql);

  Checks checks_;
  std::optional<CascadeOrder> order_;  // of the present group: a row change and its cascades
  pg::Spool group_;
  std::size_t group_size_ = 0;
  std::uint64_t groups_ = 0;
  std::uint64_t statements_ = 0;
  std::uint64_t tallied_ = 0;
  pg::Sorter sorted_;
};

}  // namespace cdc::recovery
