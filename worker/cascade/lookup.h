// Queries a table's lookup (see plan.h): for the children of one parent row by one foreign key, or for one row by its
// own key. It must find exactly the rows that InnoDB would, also where MySQL's collation takes two texts as equal.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "worker/cascade/direct_search.h"
#include "worker/cascade/spellings.h"
#include "worker/dispatch/dispatcher.h"
#include "worker/dispatch/table.h"
#include "worker/pg/spi.h"
#include "worker/store/relcache_watch.h"
#include "worker/sync/buffered_chunk.h"

namespace cdc::cascade {

// The parent's referenced values, each of image_of, in the foreign key's order.
using ParentKey = std::vector<std::string>;

class Lookup {
 public:
  // The table must have a lookup, and be the child of `reference`. If that is null, rows are found by the table's key,
  // byte for byte.
  Lookup(const catalog::Source& source, dispatch::Dispatcher& dispatcher, dispatch::Table& table,
         const dispatch::Reference* reference, Spellings& spellings, std::function<source::Connection&()> connection);

  struct Search {
    const ParentKey& key;
    std::vector<std::optional<Spellings::Candidates>> candidates;  // by column; set only for collated text
    std::optional<std::size_t> hash;                               // the same for all keys that can be equal
  };
  // Flushes the lookup's table writer, unless what waits there cannot change the result.
  Search prepare(const ParentKey& key);

  // Visits each live row that matches. It has the columns of lookup_columns(), and is in the Applier's memory. `visit`
  // may change the target, and call Applier::flush_if_full.
  using Visit = std::function<void(const values::Row& row)>;
  void for_each_row(const Search& search, const Visit& visit);

  // Call it right after dispatching a change that takes a visited row away from its parent: a delete, or SET NULL. A
  // search for another parent need not wait for such changes, so the children of many parents make one batch.
  void note_removal(const Search& search);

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
    std::string name;  // in the lookup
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

  // The changes that note_removal() has counted since the writer's last flush.
  struct Removals {
    std::uint64_t flushes = 0;
    std::size_t count = 0;
    std::unordered_set<std::size_t> parents;  // by Search::hash
  };

  Removals& removals();
  std::shared_ptr<const SearchPath> search_path();
  void search_directly(std::shared_ptr<const SearchPath> path, const Search& search, const DirectSearch::Visit& visit);
  void search_by_sql(const Search& search, const DirectSearch::Visit& visit);
  std::size_t place_of(std::size_t part) const;  // in columns_
  void read_other_keys(std::size_t part, const Spellings::Visit& visit);
  std::vector<std::string> spellings(std::size_t part, const Search& search, Condition condition);
  std::vector<std::string> equal_among(const Part& part, const std::string& value, std::vector<std::string> candidates);
  void cache_buffered(const sync::BufferedChunk& buffered);
  void fold_buffered(const schema::Column& column, std::vector<std::optional<BufferedValue>>& values);

  dispatch::Dispatcher& dispatcher_;
  dispatch::Table& table_;
  const std::vector<std::size_t>& matched_;  // the columns of parts_
  dispatch::ActiveMapping& active_;
  Spellings& spellings_;
  std::function<source::Connection&()> connection_;
  std::vector<Part> parts_;
  std::vector<std::size_t> columns_;
  std::vector<Oid> types_;  // of columns_
  std::string select_list_;
  Condition live_rows_;
  std::vector<std::string> constants_;  // of a route
  SearchLayout layout_;
  std::unique_ptr<store::RelcacheWatch> watch_;  // for path_
  std::shared_ptr<const SearchPath> path_;
  Removals removals_;

  std::weak_ptr<sync::BufferedChunk> cached_chunk_;
  std::vector<std::vector<std::optional<BufferedValue>>> cached_values_;  // by part, then by row
};

}  // namespace cdc::cascade
