// A query's text: parsing it, refusing what would not give the same rows twice, and printing it for the catalog.
#pragma once

#include <memory>
#include <string>

#include "worker/catalog/queries.h"
#include "worker/pg/role.h"
#include "worker/queries/plan.h"

struct Query;

namespace cdc::queries {

// While it lives, statements run as the query's owner, under the settings that its values depend on.
class QueryScope {
 public:
  explicit QueryScope(const catalog::ContinuousQuery& query);

 private:
  pg::AsRole role_;
};

// Parses what a user typed, under that user's own settings.
Query* analyze_typed(const std::string& text);
std::string present_search_path();  // the schemas that it comes to, with the temporary one last

// These need a QueryScope. The first parses a statement that holds the query's definition.
Query* analyze_stored(const catalog::ContinuousQuery& query, const std::string& sql);
void set_definition(catalog::ContinuousQuery& query, Query* analyzed);
// Raises unless the query can be maintained as the tables are now.
std::unique_ptr<Plan> plan_query(const catalog::ContinuousQuery& query);

// A definition has casts and literals for the types that the columns had: `name = 'ann'::text` would go on minding the
// case once `name` is citext. So this stores a new one, from the text as it was typed, if that still names the same
// tables, columns and users' functions. If it does not, the definition becomes the text. It needs a QueryScope.
void refresh_definition(catalog::ContinuousQuery& query);
// The same becomes of a new query's text that needs other settings than the stored ones, such as IntervalStyle.
void check_text(catalog::ContinuousQuery& query);

}  // namespace cdc::queries
