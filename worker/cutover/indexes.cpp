// Finds the index that a plan's item needs among the target's, and gives it its final form.
#include "worker/cutover/indexes.h"

#include <algorithm>
#include <span>

#include "worker/catalog/upkeep.h"
#include "worker/cutover/system_catalogs.h"
#include "worker/pg/owner.h"
#include "worker/pg/spi.h"
#include "worker/upkeep/index_statement.h"

namespace cdc::cutover {

bool has_index_on(const Table& table, const std::vector<std::string>& columns) {
  return std::ranges::any_of(table.indexes, [&](const setup::TargetIndex& index) {
    return index.finds_rows && index.columns.size() >= columns.size() &&

           std::ranges::is_permutation(std::span(index.columns).first(columns.size()), columns);
  });
}

FoundIndex find_index(const Plan& plan, const Table& table, const std::string& definition) {
  if (!plan.folds.is_usable(definition)) return {};
  std::vector<std::string> own = catalog::find_preparation(table.oid()).value_or(catalog::Preparation{}).indexes;
  for (const catalog::OwnedIndex& index : catalog::owned_indexes(table.oid())) own.push_back(index.name);
  const pg::AsOwner owner(table.oid());
  const IndexStmt* wanted = upkeep::parse_index(table.oid(), upkeep::create_index_sql(table.oid(), "", definition));
  for (const pg::Record& row :
       pg::query("SELECT indexrelid, relname, indisunique FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE "
                 "indrelid = $1"
                 " AND indisvalid AND indimmediate AND (indisunique OR relname = ANY ($2::name[])) ORDER BY 3 DESC, 1",
                 {table.oid(), own})) {
    if (upkeep::is_built_as(row.oid(0), *wanted)) return {row.oid(0), row.text(1), row.boolean(2)};
  }
  return {};
}

void finish_index(const Plan& plan, const Table& table, const Index& index) {
  if (index.name.empty()) return;
  const FoundIndex found = find_index(plan, table, index.definition);
  if (found.is_unique) return;
  const std::string name = pg::quote_name(index.name);
  const pg::AsOwner owner(table.oid());
  if (index.is_constraint && (found.oid == 0 || table.is_partitioned)) {
    pg::execute("ALTER TABLE " + table.name + " ADD CONSTRAINT " + name + " UNIQUE " + index.definition);
  } else if (found.oid == 0 || (index.is_unique && table.is_partitioned)) {
    pg::execute(upkeep::create_index_sql(table.oid(), index.name, index.definition, index.is_unique));
  } else {
    if (index.is_unique) declare_unique(found.oid);
    pg::execute("ALTER INDEX " + pg::relation_name(found.oid) + " RENAME TO " + name);
    catalog::forget_index(table.oid(), found.name);
    if (index.is_constraint)
      pg::execute("ALTER TABLE " + table.name + " ADD CONSTRAINT " + name + " UNIQUE USING INDEX " + name);
  }
}

}  // namespace cdc::cutover
