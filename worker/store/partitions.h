// The tables that hold a target's rows, opened as they are needed. The executor's own routing raises for a row that has
// no partition, but the delete of such a row must do nothing: its partition may have been detached on purpose.
#pragma once

#include <memory>
#include <vector>

#include "worker/store/relation_writer.h"

namespace cdc::store {

class Partitions {
 public:
  explicit Partitions(const StoreContext& context);
  ~Partitions();

  RelationWriter* route(
      const RowValues& tuple);  // null if no partition takes the row; reads only the partition columns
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
