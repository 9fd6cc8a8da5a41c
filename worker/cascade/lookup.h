// Finds the children of one parent row by one foreign key: in the child table's lookup, and in a chunk that is held.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/pg/spi.h"
#include "worker/sync/flows.h"
#include "worker/sync/hold.h"

namespace cdc::cascade {

// The images of the parent's referenced values, in the foreign key's order.
using ParentKey = std::vector<std::string>;

class Lookup {
 public:
  // The child table must have a lookup.
  Lookup(sync::Flows& flows, const sync::Reference& reference, std::function<source::Connection&()> connection);

  // The lookup must have been flushed. Each live child, with the columns of lookup_columns(), in the Applier's memory.
  // `visit` may change the target, and relieve the Applier.
  void for_each_child(const ParentKey& key, const std::function<void(const apply::Row& child)>& visit);

  // Has the held children read again, since nobody knows whether they were read before the cascade or after it.
  void doubt_held(const std::shared_ptr<sync::Hold>& hold, const ParentKey& key);

 private:
  // One column of the foreign key.
  struct Part {
    const schema::Column* column;
    Oid type;
    std::string sql_name;
    bool is_collated;
  };
  struct HeldValue {
    std::string image;
    std::optional<std::string> fold;
  };
  // A WHERE clause under construction.
  struct Condition {
    std::string sql;
    std::vector<pg::Param> params;
    std::string bind(pg::Param value);
  };

  std::vector<std::string> spellings(const Part& part, const std::string& value, Condition condition);
  void read_held(const sync::Hold& hold);

  sync::Flows& flows_;
  const sync::Reference& reference_;
  sync::Flow& flow_;
  std::function<source::Connection&()> connection_;
  std::vector<Part> parts_;
  std::vector<std::size_t> columns_;
  std::vector<Oid> types_;  // of columns_
  std::string select_list_;
  Condition live_rows_;

  std::weak_ptr<sync::Hold> held_in_;
  std::vector<std::vector<std::optional<HeldValue>>> held_;  // by part, then by row
};

}  // namespace cdc::cascade
