// Compares the columns that queries read before and after an exclusion.
#include "worker/queries/input_columns.h"

#include <algorithm>
#include <set>

#include "worker/catalog/queries.h"
#include "worker/pg/error.h"
#include "worker/queries/definition.h"
#include "worker/queries/plan.h"
#include "worker/setup/auto_mapping.h"

#include "worker/pg/postgres.h"

namespace cdc::queries {
namespace {

struct ColumnReader {
  Oid input = 0;
  std::string column;
  Oid result = 0;
  std::size_t writers = 0;
};

// How many mappings write the column, plus one for as long as it exists.
std::size_t writers_of(Oid target, const std::string& column) {
  std::size_t count = store::find_exact(store::columns_of(target), column) != nullptr ? 1 : 0;
  for (const catalog::Mapping& mapping : catalog::target_mappings(target)) {
    count += std::ranges::count(mapping.columns, column, &catalog::ColumnPair::target);
  }
  return count;
}

}  // namespace

void keeping_columns(const std::vector<catalog::Mapping>& mappings, const std::function<void()>& exclusion) {
  std::set<catalog::SourceId> sources;
  std::set<Oid> targets;
  for (const catalog::Mapping& mapping : mappings) {
    sources.insert(mapping.source);
    targets.insert(mapping.target);
  }
  std::vector<ColumnReader> readers;
  for (const catalog::SourceId source : sources) {
    for (const catalog::ContinuousQuery& query : catalog::source_queries(source)) {
      // A query that no longer parses reads nothing.
      setup::attempt([&] {
        const QueryScope scope(query);
        const std::unique_ptr<Plan> plan = plan_query(query);
        for (const Stage& stage : plan->stages) {
          if (stage.kind != Stage::Kind::kInput || !targets.contains(stage.input->relation)) continue;
          for (const Computed& column : stage.computed) {
            readers.push_back(
                {stage.input->relation, column.sql, query.target, writers_of(stage.input->relation, column.sql)});
          }
        }
      });
    }
  }
  exclusion();
  for (const ColumnReader& reader : readers) {
    if (writers_of(reader.input, reader.column) >= reader.writers) continue;
    const std::string result = pg::relation_name(reader.result);
    throw pg::Error(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                    "cannot exclude column " + pg::quote_name(reader.column) + " of " +
                        pg::relation_name(reader.input) + " because the continuous query " + result + " reads it",
                    "Its result would keep the column's values.", "Run first: DROP TABLE " + result + " CASCADE;");
  }
}

}  // namespace cdc::queries
