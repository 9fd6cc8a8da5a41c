// Asks MySQL whether the rows are still as the transaction left them. History cannot tell: the worker may be behind,
// and other rows may have come to use a key or to refer to a row.
#pragma once

#include "worker/pg/sorted_counter.h"
#include "worker/recovery/row_changes.h"
#include "worker/source/connection.h"

namespace cdc::recovery {

// A row may change many times in one transaction. So each old and new image is counted under the conditions that it
// meets, and only what does not cancel out is checked. The counts spill to temporary files.
class UndoChecks {
 public:
  explicit UndoChecks(bool parents_must_exist) : parents_must_exist_(parents_must_exist) {}
  void add(const RowChange& change);
  void run(source::Connection& connection);  // raises, and names the first row that is in the way

 private:
  struct Counts {
    std::uint64_t came = 0, went = 0;                  // rows that meet the condition
    std::uint64_t parents_came = 0, parents_went = 0;  // for a foreign key's value: the rows that it refers to
  };
  struct Texts {
    std::string_view row;           // its description
    std::string_view parent_query;  // for a foreign key's value
  };
  enum class Kind : char { kRow = 'r', kUniqueKey = 'u', kForeignKey = 'f', kTextForeignKey = 't' };

  void add_image(const ChangedTable& table, const Image& image, bool is_new);

  bool parents_must_exist_;
  pg::SortedCounter<Counts, Texts> counter_;
};

}  // namespace cdc::recovery
