// Tuple routing: finds the leaf partition for a row, and opens leaves as they are needed. An ordinary table is its own
// only leaf. ExecFindPartition is not used because it raises an error for a row that has no partition, whereas the
// delete of such a row must do nothing: its partition may have been detached on purpose.
#pragma once

#include <memory>
#include <vector>

#include "worker/store/relation_writer.h"

namespace cdc::store {

class Partitions {
 public:
  explicit Partitions(const StoreContext& context);
  ~Partitions();

  // Null if no partition accepts the row. Only the partition key columns are read.
  RelationWriter* route(const RowValues& tuple);
  const std::vector<RelationWriter*>& all();
  const std::vector<RelationWriter*>& open() const { return open_; }
  void close();

 private:
  struct Member;
  std::unique_ptr<Member> open_member(Relation relation);
  Member& child(Member& parent, int index);

  const StoreContext& context_;
  std::vector<RelationWriter*> open_;
  std::vector<Member*> members_;
  bool all_open_ = false;
  std::unique_ptr<Member> root_;
};

}  // namespace cdc::store
