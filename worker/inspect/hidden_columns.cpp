// Works out which of a logged row's columns could be excluded ones. In doubt, a column is hidden.
#include "worker/inspect/hidden_columns.h"

#include <algorithm>

#include "worker/catalog/tracked.h"
#include "worker/schema/text.h"

namespace cdc::inspect {
namespace {

// The table's columns that the other one has too, in their order.
catalog::ColumnNames common_columns(const schema::Table& table, const schema::Table& other) {
  catalog::ColumnNames names;
  for (const schema::Column& column : table.columns) {
    if (schema::find_column(other, column.name)) names.push_back(column.name);
  }
  return names;
}

}  // namespace

HiddenColumns::HiddenColumns(catalog::SourceId source)
    : source_(source), anywhere_(catalog::source_exclusions(source)) {}

std::vector<std::size_t> HiddenColumns::of(const schema::Table& logged) const {
  if (anywhere_.empty()) return {};
  std::vector<catalog::Mapping> mappings = catalog::table_mappings(source_, logged.name);
  std::erase_if(mappings, [](const catalog::Mapping& mapping) { return mapping.is_internal(); });
  const auto tracked = mappings.empty() ? std::nullopt : catalog::find_tracked(source_, logged.name);
  catalog::ColumnNames names = tracked ? catalog::table_exclusions(source_, tracked->table) : anywhere_;

  if (tracked) {
    const schema::Table& known = tracked->table;
    bool has_had_one =
        std::ranges::any_of(names, [&](const auto& name) { return find_column(known, name).has_value(); });
    for (const catalog::Mapping& mapping : mappings) has_had_one |= !catalog::excluded_renames(mapping.id).empty();
    if (has_had_one) {
      for (const schema::Column& column : logged.columns) {
        if (!schema::find_column(known, column.name)) names.push_back(column.name);
      }
      // Two columns that have traded names have also traded places among the names.
      const catalog::ColumnNames there = common_columns(logged, known);
      const catalog::ColumnNames here = common_columns(known, logged);
      for (std::size_t i = 0; i < here.size(); ++i) {
        if (!schema::same_name(here[i], there[i])) names.push_back(there[i]);
      }
    }
  }

  std::vector<std::size_t> hidden;
  for (std::size_t i = 0; i < logged.columns.size(); ++i) {
    if (catalog::has_name(names, logged.columns[i].name)) hidden.push_back(i);
  }
  return hidden;
}

}  // namespace cdc::inspect
