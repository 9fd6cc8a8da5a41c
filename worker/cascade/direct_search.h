// Searches a lookup through its B-tree, without SQL: starting a statement costs as much as deleting dozens of children.
// It is for an ordinary table whose columns have their natural types. It sees all rows, as the table's owner would.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/values/types.h"

struct SnapshotData;
struct TupleTableSlot;

namespace cdc::cascade {

struct SearchLayout {
  struct Column {
    std::string name;
    values::PgType type;
  };
  Oid table = 0;
  std::vector<Column> selected;
  std::vector<Column> matched;
  std::string deleted_column;  // rows with this mark are left out; may be empty
  bool by_fold = false;        // the one matched column is also searched by its fold (collation.h)
};

// The same by numbers. It holds until the table's next relcache invalidation.
struct SearchPath {
  Oid table = 0;
  std::vector<std::int16_t> selected;
  std::int16_t deleted = 0;
  Oid index = 0;
  std::vector<std::size_t> matched;  // for each leading column of the index, its place in SearchLayout::matched
  Oid fold_index = 0;
};
// Null if the table takes SQL. The caller has locked it.
std::shared_ptr<const SearchPath> find_search_path(const SearchLayout& layout);

// All searches of one object see the table as it was when that was made, whatever `visit` writes. It allocates in the
// current memory context. After an error it is not closed: the transaction's abort frees all that it holds.
class DirectSearch {
 public:
  using Visit = std::function<void(std::span<const Datum> values, std::span<const bool> nulls)>;

  explicit DirectSearch(std::shared_ptr<const SearchPath> path);
  void by_values(std::span<const Datum> matched, const Visit& visit);
  void by_fold(std::optional<Datum> fold, const Visit& visit);  // nothing: the rows that have no fold
  void close();

 private:
  void search(Oid index, std::span<const std::optional<Datum>> key, const Visit& visit);

  std::shared_ptr<const SearchPath> path_;
  MemoryContext memory_;
  Relation table_ = nullptr;
  SnapshotData* snapshot_ = nullptr;
  TupleTableSlot* row_ = nullptr;
};

}  // namespace cdc::cascade
