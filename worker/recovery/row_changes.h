// The row changes of the transaction that is being undone, in MySQL's terms.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/recovery/mysql_values.h"

namespace cdc::recovery {

using Columns = std::vector<std::size_t>;  // places in a table's definition
using Image = std::vector<MySqlValue>;     // a value for each column

// A foreign key from or to a table that the transaction changed.
struct Reference {
  const schema::Table* child = nullptr;
  const schema::Table* parent = nullptr;
  const schema::ForeignKey* key = nullptr;
  Columns child_columns;
  Columns parent_columns;
};

struct ChangedTable {
  const schema::Table* definition = nullptr;
  Columns key;
  std::vector<const Reference*> parents;   // its own foreign keys
  std::vector<const Reference*> children;  // those to it
};

struct RowChange {
  const ChangedTable* table = nullptr;
  bool is_cascade = false;
  std::optional<Image> before;  // unset for an insert
  std::optional<Image> after;   // unset for a delete

  bool changes(const Columns& columns) const;  // true for an insert or delete
};

// For temporary files. The bytes hold the table's address, so they are valid only while that is.
void append_change(const RowChange& change, std::string& bytes);
RowChange read_change(std::string_view bytes);
void append_ordered(std::uint64_t number, std::string& bytes);  // eight bytes, which sort as the number does

bool has_values(const Image& image, const Columns& columns);  // none is NULL or unknown
std::uint64_t hash_of(const void* owner, const Image& image, const Columns& columns);

enum class Match { kByCollation, kExactly };
// The condition that `columns` of the table have the values that the image has in `image_columns`.
std::string columns_condition(const schema::Table& table, const Columns& columns, const Image& image,
                              const Columns& image_columns, Match match);
std::string row_condition(const ChangedTable& table, const Image& image);  // that a row is exactly this one

}  // namespace cdc::recovery
