// Which columns of a binlog row peek and trace_row leave out because of exclude_columns. Such a row may be older or
// newer than the definition to which the mappings' names refer, or belong to the copy that an online schema change
// makes. So a column is shown only if it cannot be an excluded one under another name.
#pragma once

#include <cstddef>
#include <vector>

#include "worker/catalog/exclusions.h"

namespace cdc::inspect {

class HiddenColumns {
 public:
  explicit HiddenColumns(catalog::SourceId source);
  std::vector<std::size_t> of(const schema::Table& logged) const;

 private:
  catalog::SourceId source_;
  catalog::ColumnNames anywhere_;  // excluded from any of the source's tables
};

}  // namespace cdc::inspect
