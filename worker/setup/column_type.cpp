// Runs ALTER COLUMN ... TYPE on a target. A user's session must convert the values just as the worker would.
#include "worker/setup/column_type.h"

#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/setup/chosen_types.h"
#include "worker/setup/indexes.h"
#include "worker/setup/live_view.h"
#include "worker/setup/relation.h"
#include "worker/setup/rights.h"
#include "worker/setup/shard_columns.h"
#include "worker/transform/expression.h"

#include "worker/pg/postgres.h"

namespace cdc::setup {

void refuse_retype_of_foreign_rows(Oid target, const std::string& column, values::PgType to) {
  if (!has_foreign_rows(target)) return;
  const std::string type = to == kOwnEnum ? "an enum type with MySQL's labels" : values::type_sql(to);
  throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                  "cannot change the type of column " + pg::quote_name(column) + " of " + pg::relation_name(target),
                  "Its rows are in a foreign table.",
                  "Change it to " + type + " yourself, first on the shards and then here.");
}

void change_column_type(const catalog::Mapping& mapping, const std::string& column, values::PgType from,
                        values::PgType to, const std::string& value) {
  refuse_retype_of_foreign_rows(mapping.target, column, to);
  // A user's session must convert as the worker does: in UTC, and with the default formats.
  const transform::ExpressionScope scope(pg::current_role());
  without_live_view(mapping, {column}, [&] {
    drop_expression_indexes(mapping, column);
    alter_target(mapping, "ALTER " + pg::quote_name(column) + " TYPE " + values::type_sql(to) + " USING " + value);
  });
  if (mapping.shares_target()) resync_after_retype(mapping, column, from, to);
}

}  // namespace cdc::setup
