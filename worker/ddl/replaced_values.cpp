// Asks the target whether it has any row that a column's change has altered in the source.
#include "worker/ddl/replaced_values.h"

#include <algorithm>

#include "worker/catalog/ddl_state.h"
#include "worker/schema/alter.h"
#include "worker/schema/text.h"
#include "worker/setup/auto_mapping.h"
#include "worker/setup/columns.h"
#include "worker/values/types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::ddl {
namespace {

// Whether a row of the source may have had a value that meets `test`, such as " IS NULL".
bool may_have(const AlteredTarget& target, const schema::Column& column, const std::string& test) {
  if (!target.mapping.query.empty()) return query_may_read(target.mapping.query, column);
  const std::string name = setup::target_column(target.mapping, column.name);
  if (name.empty()) return false;
  // The target is no evidence if a user's own table or type may have changed the value, or if it lacks rows that a scan
  // or refetch has yet to bring.
  // No cast changes a NULL, and no time zone changes -infinity.
  const values::PgType type = target.column(name).value().type;
  const bool is_faithful = target.mapping.created && (type.oid == values::natural_type(column).oid ||
                                                      test == " IS NULL" || type.oid == TIMESTAMPTZOID);
  if (!is_faithful || catalog::has_stored_keys(target.mapping.id)) return true;
  // It stays true if the rows cannot be read, as under FORCE ROW LEVEL SECURITY.
  bool found = true;
  setup::attempt([&] { found = target.any_row(target.live_rows() + " AND " + pg::quote_name(name) + test); });
  return found;
}

}  // namespace

bool query_may_read(const std::string& query, const schema::Column& column) {
  const std::string text = schema::fold_case(query);
  const std::string name = schema::fold_case(values::natural_name(column.name, false));
  return text.find(name) != std::string::npos || text.find('*') != std::string::npos ||
         name.find('"') != std::string::npos;
}

std::string replaced_values(const Context& context, const AlteredTarget& target, const DefinitionChange& change) {
  for (std::size_t i = 0; i < change.origins.size(); ++i) {
    if (!change.origins[i]) continue;
    const schema::Column& before = change.before.columns[*change.origins[i]];
    const schema::Column& after = change.after.columns[i];
    const std::string column = "column " + schema::quote(after.name);
    if (schema::replaces_nulls(before, after, context.dialect) && may_have(target, after, " IS NULL")) {
      return "the source replaced the NULLs in " + column;
    }
    if (schema::replaces_zeros(before, after) && may_have(target, after, " = '0'")) {
      return "the source numbered the zeros in " + column;
    }
    const bool is_date = after.type >= schema::Type::kDate && after.type <= schema::Type::kTimestamp;
    if (is_date && before.nullable != after.nullable &&
        may_have(target, after, before.nullable ? " IS NULL" : " = '-infinity'")) {
      return "zero dates in " + column + " now have another replacement";
    }
  }
  return "";
}

}  // namespace cdc::ddl
