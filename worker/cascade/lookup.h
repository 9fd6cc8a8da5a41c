// Finds the children of one parent row by one foreign key: in the child table's lookup, and in a chunk that is held.
// Or it finds one row by its own key.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/apply/applier.h"
#include "worker/dispatch/table.h"
#include "worker/pg/spi.h"
#include "worker/sync/buffered_chunk.h"

namespace cdc::cascade {

// The images of the parent's referenced values, in the foreign key's order.
using ParentKey = std::vector<std::string>;

class Lookup {
 public:
  // The table must have a lookup. With no `reference` to it, rows are found by its key, exactly as that is spelt.
  Lookup(const catalog::Source& source, apply::Applier& applier, dispatch::Table& table,
         const dispatch::Reference* reference, std::function<source::Connection&()> connection);

  // The lookup must have been flushed. Each live row that matches, with the columns of lookup_columns(), in the
  // Applier's memory. `visit` may change the target, and relieve the Applier.
  void for_each_row(const ParentKey& key, const std::function<void(const values::Row& row)>& visit);

  // Has the held children read again, since nobody knows whether they were read before the cascade or after it.
  void refetch_buffered(const std::shared_ptr<sync::BufferedChunk>& hold, const ParentKey& key);
  // Frees what it knows of a chunk that is no longer held.
  void forget_held();

 private:
  // One column of the foreign key.
  struct Part {
    const schema::Column* column;
    Oid type;
    std::string sql_name;
    bool is_collated;
    bool keeps_padding;  // of a CHAR parent, which does not count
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
  std::vector<std::string> equal_among(const Part& part, const std::string& value, std::vector<std::string> candidates);
  void read_held(const sync::BufferedChunk& hold);

  apply::Applier& applier_;
  dispatch::Table& table_;
  const std::vector<std::size_t>& matched_;  // the columns of parts_
  dispatch::ActiveMapping& active_;
  std::function<source::Connection&()> connection_;
  std::vector<Part> parts_;
  std::vector<std::size_t> columns_;
  std::vector<Oid> types_;  // of columns_
  std::string select_list_;
  Condition live_rows_;

  std::weak_ptr<sync::BufferedChunk> held_in_;
  std::vector<std::vector<std::optional<HeldValue>>> held_;  // by part, then by row
};

}  // namespace cdc::cascade
