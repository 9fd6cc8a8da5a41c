// A tracked table's ancestry, and the conversion of its values.
#include "worker/dispatch/table.h"

#include <algorithm>
#include <cassert>

namespace cdc::dispatch {

bool Table::descends_from(const Table& other) const { return std::ranges::find(ancestors, &other) != ancestors.end(); }

values::Converter& Table::converter() {
  if (!converter_) converter_ = std::make_unique<values::Converter>(tracked.table);
  return *converter_;
}

std::optional<std::string> pack_values(Table& table, const values::Row& row, std::span<const std::size_t> columns) {
  binlog::Arena arena;
  std::vector<binlog::Value> values;
  for (const std::size_t column : columns) {
    assert(column < table.definition().columns.size());
    if (row.cells[column] != values::Cell::kValue) return std::nullopt;
    const std::optional<binlog::Value> value = table.converter().to_value(column, row.values[column], arena);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(binlog::pack(values));
}

}  // namespace cdc::dispatch
