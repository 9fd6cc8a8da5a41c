// Queries a table's lookup (see plan.h): for the children of one parent row by one foreign key, or for one row by its
// own key. It must find exactly the rows that InnoDB would, also where MySQL's collation takes two texts as equal.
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

// The parent's referenced values, each of image_of, in the foreign key's order.
using ParentKey = std::vector<std::string>;

class Lookup {
 public:
  // The table must have a lookup, and be the child of `reference`. If that is null, rows are found by the table's key,
  // byte for byte.
  Lookup(const catalog::Source& source, apply::Applier& applier, dispatch::Table& table,
         const dispatch::Reference* reference, std::function<source::Connection&()> connection);

  // Visits each live row that matches. It has the columns of lookup_columns(), and is in the Applier's memory. Flush
  // the lookup's table writer first. `visit` may change the target, and call Applier::flush_if_full.
  void for_each_row(const ParentKey& key, const std::function<void(const values::Row& row)>& visit);

  // Marks the children in the buffered chunk for refetch, since the chunk may have been read before the cascade or
  // after it.
  void refetch_buffered(const std::shared_ptr<sync::BufferedChunk>& buffered, const ParentKey& key);
  // Frees the cached values of a chunk that is no longer buffered.
  void forget_buffered();

 private:
  // One column of the foreign key.
  struct Part {
    const schema::Column* column;
    Oid type;
    std::string sql_name;
    bool is_collated;
    bool keeps_padding;  // may have a CHAR parent's trailing spaces, which a match ignores
  };
  struct BufferedValue {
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
  void cache_buffered(const sync::BufferedChunk& buffered);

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

  std::weak_ptr<sync::BufferedChunk> cached_chunk_;
  std::vector<std::vector<std::optional<BufferedValue>>> cached_values_;  // by part, then by row
};

}  // namespace cdc::cascade
