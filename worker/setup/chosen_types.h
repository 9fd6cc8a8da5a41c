// The types that the settings `types`, `casts` and `time_zone` choose for a target's columns, in place of the plain
// ones. TYPES.md in this folder shows how they follow DDL.
#pragma once

#include <string>

#include "worker/setup/columns.h"
#include "worker/setup/relation.h"
#include "worker/transform/cast_rules.h"

namespace cdc::setup {

// Stands for the enum type that the extension makes for a column, which need not exist yet. It is anyenum.
extern const values::PgType kOwnEnum;

bool chooses_types(const catalog::TargetSettings& settings);  // false if all three have their defaults

// The rule's type. Raises unless PostgreSQL can cast that column of the mapping's table to it.
values::PgType type_by_rule(const catalog::Mapping& mapping, const transform::CastRule& rule,
                            const schema::Column& column);

// Fills in Column::chosen. Creates citext if it is needed, and raises for a cast that PostgreSQL cannot do.
void choose_types(const catalog::Mapping& mapping, TargetColumns& layout);

// Whether a target's column of type `present` has the type that the settings call for.
bool has_wanted_type(values::PgType present, const TargetColumns::Column& column);

// The type to give a column that is added to that table. An enum type is created here, and belongs to `owner`.
values::PgType type_for_new_column(const RelationName& table, Oid owner, const TargetColumns::Column& column);
values::PgType type_for_new_column(const catalog::Mapping& mapping, const TargetColumns::Column& column);

// Creates the extension as that role if it is missing, or raises with what to run.
Oid ensure_citext(Oid role);

}  // namespace cdc::setup
