// Matches a table map with its table's definition, and completes a partial after image. RowDecoder is in the header.
#include "worker/decode/row_decoder.h"

#include <variant>

namespace cdc::decode {

bool MappedLayout::update(const binlog::TableMap& map, schema::Table& definition, const binlog::Format& format) {
  auto layout = binlog::make_layout(map, definition, format);
  map_columns_ = map.columns;
  if (auto* mismatch = std::get_if<binlog::Mismatch>(&layout)) {
    mismatch_ = std::move(mismatch->reason);
    return false;
  }
  mismatch_.reset();
  layout_ = std::get<binlog::TableLayout>(std::move(layout));
  return binlog::adopt_labels(map, definition, format);
}

void DecodedRow::fill_in_unchanged() const {
  assert(before.size() == after.size());
  for (std::size_t column = 0; column < after.size(); ++column) {
    if (std::holds_alternative<binlog::Absent>(after[column])) after[column] = before[column];
  }
}

}  // namespace cdc::decode
