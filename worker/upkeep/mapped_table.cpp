// A query's columns count only where they are a source column and nothing else.
#include "worker/upkeep/mapped_table.h"

#include "worker/catalog/tracked.h"
#include "worker/setup/columns.h"
#include "worker/transform/projection.h"

namespace cdc::upkeep {
namespace {

std::vector<std::string> place_columns(const catalog::Mapping& mapping, const schema::Table& table) {
  std::vector<std::string> names(table.columns.size());
  if (mapping.query.empty()) {
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = setup::target_column(mapping, table.columns[i].name);
    return names;
  }
  for (const auto& output : transform::describe_query(mapping.query, table, mapping.lowercase, mapping.owner).columns) {
    if (output.copies && names[*output.copies].empty())
      names[*output.copies] = setup::target_column(mapping, output.name);
  }
  return names;
}

}  // namespace

std::vector<MappedTable> mapped_tables(Oid target) {
  std::vector<MappedTable> tables;
  for (catalog::Mapping& mapping : catalog::target_mappings(target)) {
    if (!mapping.is_active() || mapping.is_internal()) continue;
    std::optional<catalog::Tracked> tracked = catalog::find_tracked(mapping.source, mapping.table);
    if (!tracked) continue;
    std::vector<std::string> names = place_columns(mapping, tracked->table);
    tables.push_back({std::move(mapping), std::move(tracked->table), std::move(names)});
  }
  return tables;
}

}  // namespace cdc::upkeep
