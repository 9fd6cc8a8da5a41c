// Makes a Row in which every column is absent.
#include "worker/values/row.h"

#include <algorithm>

#include "worker/values/allocator.h"

namespace cdc::values {

Row absent_row(std::size_t columns) {
  Allocator memory(row_size(columns));
  const Row row = new_row(columns, memory);
  std::fill_n(row.values, columns, 0);
  std::fill_n(row.cells, columns, Cell::kAbsent);
  return row;
}

}  // namespace cdc::values
