// A column's rule wins over a type's, and both over `time_zone` and `types`.
#include "worker/setup/chosen_types.h"

#include "worker/catalog/enum_types.h"
#include "worker/pg/error.h"
#include "worker/pg/role.h"
#include "worker/pg/spi.h"
#include "worker/setup/enum_types.h"
#include "worker/setup/rights.h"
#include "worker/transform/expression.h"
#include "worker/transform/native_types.h"
#include "worker/transform/projection.h"
#include "worker/values/extension_types.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <catalog/pg_type_d.h>
}

namespace cdc::setup {
namespace {

using transform::NativeType;
using values::PgType;

PgType type_by_settings(const catalog::Mapping& mapping, const TargetColumns::Column& column) {
  const schema::Column& definition = *column.definition;
  if (definition.type == schema::Type::kDateTime && !mapping.settings.time_zone.empty()) return {TIMESTAMPTZOID};
  if (mapping.settings.types == catalog::Types::kPlain) return column.type;
  switch (transform::native_type(definition)) {
    case NativeType::kBoolean:
      return {BOOLOID};
    case NativeType::kEnum:
      return kOwnEnum;
    case NativeType::kTextArray:
      return {TEXTARRAYOID};
    case NativeType::kJsonb:
      return {JSONBOID};
    case NativeType::kCitext:
      return {ensure_citext(mapping.owner)};
    case NativeType::kPlain:
      break;
  }
  return column.type;
}

}  // namespace

const PgType kOwnEnum{ANYENUMOID};

bool chooses_types(const catalog::TargetSettings& settings) {
  return settings.types != catalog::Types::kPlain || !settings.casts.empty() || !settings.time_zone.empty();
}

PgType type_by_rule(const catalog::Mapping& mapping, const transform::CastRule& rule, const schema::Column& column) {
  if (rule.type == "citext") ensure_citext(mapping.owner);
  const PgType type = rule.resolve();
  try {
    const transform::ExpressionScope scope(mapping.owner);  // planning a user's cast may run its code
    transform::require_cast(values::natural_type(column), type, column.name);
  } catch (pg::Error& error) {
    if (error.sqlstate != ERRCODE_DATATYPE_MISMATCH) throw;
    error.message = "cannot cast column " + schema::quote(column.name) + " of " + schema::display(mapping.table) +
                    " from " + schema::type_text(column) + " to " + values::type_sql(type);
    error.hint = "Change the rule for \"" + rule.key + "\" in casts.";
    throw;
  }
  return type;
}

void choose_types(const catalog::Mapping& mapping, TargetColumns& layout) {
  const std::vector<transform::CastRule> rules = transform::cast_rules(mapping.settings.casts);
  for (TargetColumns::Column& column : layout.columns) {
    if (!column.definition) continue;
    const transform::CastRule* rule = transform::find_rule(rules, *column.definition);
    const PgType type =
        rule != nullptr ? type_by_rule(mapping, *rule, *column.definition) : type_by_settings(mapping, column);
    if (type != column.type) column.chosen = type;
  }
}

bool has_wanted_type(PgType present, const TargetColumns::Column& column) {
  return column.chosen == kOwnEnum ? catalog::is_own_enum_type(present.oid) : present == column.wanted();
}

PgType type_for_new_column(const RelationName& table, Oid owner, const TargetColumns::Column& column) {
  if (column.chosen != kOwnEnum) return column.wanted();
  return {create_enum_type(enum_type_name(table, column.name), owner, labels_for(column))};
}

PgType type_for_new_column(const catalog::Mapping& mapping, const TargetColumns::Column& column) {
  require_may_alter(mapping);
  return type_for_new_column(name_of(mapping.target), pg::relation_owner(mapping.target), column);
}

Oid ensure_citext(Oid role) {
  if (const Oid type = values::find_citext(); type != InvalidOid) return type;
  try {
    // Its operators ignore case only for those who have its schema on their search_path, as nearly all have this one.
    const pg::AsRole as_role(role);
    pg::execute("CREATE EXTENSION citext SCHEMA public");
  } catch (pg::Error& error) {
    if (pg::is_transient(error) || error.sqlstate == ERRCODE_UNIQUE_VIOLATION) throw;  // another session made it
    throw pg::Error(error.sqlstate,
                    "the extension citext is needed, and " + pg::quoted_role(role) + " cannot create it",
                    "Text in a case-insensitive collation becomes citext. PostgreSQL says: " + error.message + ".",
                    "Have the database's owner run CREATE EXTENSION citext, in a schema on the readers' search_path.");
  }
  return values::find_citext();
}

}  // namespace cdc::setup
